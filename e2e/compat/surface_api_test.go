package compat_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
)

const module = "github.com/treehaul/treehaul/"

func TestGoAPIIsKept(t *testing.T) {
	out, err := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}",
		module+"walk", module+"scan", module+"dupes", module+"mirror", module+"image").Output()
	testkit.Must(t, err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })

	var offered []string
	for path := range compiled {
		if name, ours := strings.CutPrefix(path, module); !ours || strings.Contains(name, "/") {
			continue
		}
		pkg, err := packages.Import(path)
		testkit.Must(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				offered = append(offered, describe(object)...)
			}
		}
	}
	for _, line := range offered {
		if strings.Contains(line, "internal/") {
			t.Errorf("users cannot name this type: %s", line)
		}
	}
	expectListed(t, "api", offered)
}

// describe gives a line for an object, and one for each of its fields and methods.
func describe(object types.Object) []string {
	name := object.Pkg().Name() + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprint(name, " const ", spell(object.Type()), " = ", object.Val())}
	case *types.TypeName:
		return describeType(name, object.Type())
	}
	return []string{name + " " + spell(object.Type())}
}

func describeType(name string, named types.Type) (lines []string) {
	if fields, ok := named.Underlying().(*types.Struct); ok {
		lines = append(lines, name+" type struct")
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, name+"."+field.Name()+" "+spell(field.Type()))
			}
		}
	} else {
		lines = append(lines, name+" type "+spell(named.Underlying()))
	}
	onValues := types.NewMethodSet(named)
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if m := method.Obj(); m.Exported() {
			lines = append(lines, name+"."+m.Name()+" pointer method "+spell(m.Type()))
			if onValues.Lookup(m.Pkg(), m.Name()) != nil {
				lines = append(lines, name+"."+m.Name()+" value method "+spell(m.Type()))
			}
		}
	}
	return lines
}

// spell leaves out the names of parameters, which are free to change.
func spell(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, func(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) })
}

func unnamed(tuple *types.Tuple) *types.Tuple {
	vars := slices.Collect(tuple.Variables())
	for i, v := range vars {
		vars[i] = types.NewParam(token.NoPos, nil, "", v.Type())
	}
	return types.NewTuple(vars...)
}
