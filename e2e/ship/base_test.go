//go:build linux

package ship_test

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/treehaul/treehaul/internal/testkit"
)

// elfProgram is the headers of a program that asks for loader, if that is not empty.
func elfProgram(machine elf.Machine, loader string) string {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	segment := elf.Prog64{Type: uint32(elf.PT_LOAD), Off: 120, Filesz: uint64(len(loader) + 1)}
	if loader != "" {
		segment.Type = uint32(elf.PT_INTERP)
	}
	var out bytes.Buffer
	_ = binary.Write(&out, binary.LittleEndian, header)
	_ = binary.Write(&out, binary.LittleEndian, segment)
	return out.String() + loader + "\x00"
}

// pushBase makes a base in Docker's format, with a layer for each list of empty entries.
func (r *rig) pushBase(tag string, layers ...[]tar.Header) string {
	r.t.Helper()
	img, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/bin", "FROM=base"}, Cmd: []string{"sh"}},
	})
	testkit.Must(r.t, err)
	for _, headers := range layers {
		var content bytes.Buffer
		w := tar.NewWriter(&content)
		for _, header := range headers {
			testkit.Must(r.t, w.WriteHeader(&header))
		}
		testkit.Must(r.t, w.Close())
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil })
		testkit.Must(r.t, err)
		img, err = mutate.AppendLayers(img, layer)
		testkit.Must(r.t, err)
	}
	ref, err := name.ParseReference(r.registry.Host + "/" + tag)
	testkit.Must(r.t, err)
	testkit.Must(r.t, remote.Write(ref, img))
	return r.ref(tag)
}

func (r *rig) pushSystem() string {
	return r.pushBase("system:1", []tar.Header{
		{Name: "./d/", Typeflag: tar.TypeDir, Uid: 1000, Gid: 50, Mode: 0o2770},
		{Name: "usr/lib/ld.so", Mode: 0o755}, {Name: "usr/bin/sh", Mode: 0o755}, {Name: "usr/bin/env", Mode: 0o755}, {Name: "usr/bin/python3", Mode: 0o755},
		{Name: "lib", Typeflag: tar.TypeSymlink, Linkname: "usr/lib"}, {Name: "bin", Typeflag: tar.TypeSymlink, Linkname: "/usr/bin"},
	}, []tar.Header{{Name: "usr/bin/.wh.python3"}})
}

func TestBaseKeepsItsOwnersAndLinks(t *testing.T) {
	r := newRig(t)
	base := r.pushSystem()
	r.write("build", testkit.Tree{"d/save": "s", "lib/game/plugin.so": "p"})
	report := r.image("build", r.ref("game:1"), "--base", base, "--dest", "/", "--entrypoint", "sh")
	r.write("users", testkit.Tree{"etc/passwd": ""})
	r.image("users", r.ref("game:users"), "--dest", "/", "--user", "game:1")
	equal(t, "layers mounted", report.LayersReused, 2)
	root := r.unpack(r.ref("game:1"))
	testkit.Read(t, root).Expect(t, testkit.Tree{
		"d/save": "s", "lib": "-> usr/lib", "bin": "-> /usr/bin", "usr/lib/game/plugin.so": "p", "usr/lib/ld.so": "", "usr/bin/sh": "", "usr/bin/env": "",
	})
	var d syscall.Stat_t
	testkit.Must(t, syscall.Stat(root+"/d", &d))
	equal(t, "/d", fmt.Sprintf("%d:%d %o", d.Uid, d.Gid, d.Mode&0o7777), "1000:50 2770")
	c := inspect[v1.ConfigFile](r, r.ref("game:1"), "--config").Config
	equal(t, "settings", fmt.Sprint(c.Entrypoint, c.Cmd, c.Env), "[/bin/sh] [] [PATH=/bin FROM=base]")

	r.ForgetCache()
	equal(t, "digest with the base copied", r.image("build", "oci:out", "--base", r.registry.Host+"/system:1", "--dest", "/", "--entrypoint", "sh").Digest, report.Digest)
	r.image("build", "docker-archive:stacked.tar", "--base", "oci:out", "--dest", "/lib/more")
	equal(t, "below a link", testkit.Read(t, r.unpack("docker-archive:stacked.tar"))["usr/lib/more/d/save"], "s")

	r.write("clash", testkit.Tree{"d": "a file"})
	r.fails(2, []string{"image", "clash", r.ref("game:2"), "--base", base, "--dest", "/"}, "something else at /d")
	r.fails(2, []string{"image", "build", r.ref("game:2"), "--base", base, "--dest", "/bin/sh/x"}, "something else at /usr/bin/sh")
	r.fails(2, []string{"image", "build", r.ref("game:2"), "--base", base, "--platform", "linux/arm64"}, "is for linux/amd64")
	r.fails(1, []string{"image", "build", r.ref("game:2"), "--base", r.ref("system:typo")}, "system:typo was not found")
}

func TestDeepBaseLeavesFewerLayers(t *testing.T) {
	r := newRig(t)
	r.writeBuild()
	layers := make([][]tar.Header, 125)
	for i := range layers {
		layers[i] = []tar.Header{{Name: "same", Mode: 0o644}}
	}
	equal(t, "layers", r.image("build", r.ref("game:1"), "--base", r.pushBase("deep:120", layers[:120]...)).Layers, 125)
	r.proxy.Reset()
	r.fails(2, []string{"image", "build", r.ref("game:2"), "--base", r.pushBase("deep:125", layers...)}, "125 layers")
	equal(t, "bytes uploaded", r.uploaded(), 0)
}

func TestEntrypointIsCheckedBeforeThePush(t *testing.T) {
	r := newRig(t)
	base := r.pushSystem()
	r.write("build", testkit.Tree{
		"bin/Server": elfProgram(elf.EM_X86_64, ""), "link": "-> bin/Server", "loop": "-> loop", "arm": elfProgram(elf.EM_AARCH64, ""),
		"dynamic": elfProgram(elf.EM_X86_64, "/lib/ld.so"), "glibc": elfProgram(elf.EM_X86_64, "/lib64/ld-linux-x86-64.so.2"),
		"server.exe": "MZ...", "mac": "\xcf\xfa\xed\xfe...", "game.jar": "PK...", "short": "\x7fELF",
		"run.sh": "#!/bin/sh\n", "dos.sh": "#!/bin/sh\r\n", "run.py": "#!/usr/bin/env python3\n",
	})
	args := func(entrypoint string, flags ...string) []string {
		return append([]string{"image", "build", r.ref("game:1"), "--max-layers", "3", "--entrypoint", entrypoint}, flags...)
	}
	for entrypoint, want := range map[string]string{
		"server": "did you mean ./bin/Server?", "bin": "not a file", "loop": "not a file", "link -port 1": "--arg",
		"arm": "--platform linux/arm64", "dynamic": "--base", "server.exe": "Windows program", "mac": "macOS program",
		"game.jar": "neither", "short": "neither", "run.sh": "/bin/sh, which scratch lacks",
	} {
		r.fails(2, args(entrypoint), want)
	}
	for entrypoint, want := range map[string]string{"glibc": "needs /lib64/ld-linux", "dos.sh": "Windows line ends", "run.py": "script for python3"} {
		r.fails(2, args(entrypoint, "--base", base), want)
	}
	r.fails(2, args("link", "--exclude", "bin/"), "no pattern excludes it")
	equal(t, "bytes uploaded", r.uploaded(), 0)

	for _, good := range [][]string{
		args("./link"), args("/app/bin/Server"), args("arm", "--platform", "linux/arm64"), args("dynamic", "--base", base), args("run.sh", "--base", base),
	} {
		r.Run(good...).Expect(0)
	}
}

func TestDamagedCacheChangesNothing(t *testing.T) {
	r := newRig(t)
	r.write("build", testkit.Tree{"d/run": "#!/bin/sh\n"})
	args := []string{"build", r.ref("game:1"), "--base", r.pushSystem(), "--dest", "/"}
	want := r.image(args...).Digest
	for name, content := range testkit.Read(t, r.CacheDir) {
		if middle := len(content) / 2; !strings.HasSuffix(name, "/") {
			testkit.Must(t, os.WriteFile(r.CacheDir+"/"+name, []byte(content[:middle]+"damage"+content[middle+6:]), 0o600))
		}
	}
	equal(t, "digest", r.image(args...).Digest, want)
}
