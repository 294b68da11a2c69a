package compat_test

import (
	"net/http"
	"path"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/treehaul/treehaul/internal/testkit"
)

type parameter struct {
	Ref      string `yaml:"$ref"`
	Name, In string
}

// The server's own tests check that its description is true.
func TestRoutesAreKept(t *testing.T) {
	var spec struct {
		Paths      map[string]map[string]yaml.Node
		Components struct {
			Parameters map[string]parameter
			Schemas    map[string]struct{ Properties map[string]yaml.Node }
		}
	}
	reply := testkit.NewStore(t).Do(http.MethodGet, "/api/openapi.yaml", nil).Expect(http.StatusOK)
	testkit.Must(t, yaml.Unmarshal(reply.Body, &spec))

	var offered []string
	for route, item := range spec.Paths {
		delete(item, "parameters")
		for method, node := range item {
			var operation struct{ Parameters []parameter }
			testkit.Must(t, node.Decode(&operation))
			name := route + " " + strings.ToUpper(method)
			offered = append(offered, name)
			for _, p := range operation.Parameters {
				if p.Ref != "" {
					p = spec.Components.Parameters[path.Base(p.Ref)]
				}
				offered = append(offered, name+" "+p.In+" "+p.Name)
			}
		}
	}
	for name, schema := range spec.Components.Schemas {
		for field := range schema.Properties {
			offered = append(offered, "schema "+name+"."+field)
		}
	}
	expectListed(t, "routes", offered)
}
