package sync_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
)

func TestCopyDoesNotReplaceAStreamThatItIsGiven(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	r.write(tree{"file": "x"})
	r.dst.write(tree{"alias": "-> pipe", "stdout": "-> /proc/self/fd/1"})
	r.must(syscall.Mkfifo(r.Path("dst/pipe"), 0o600))
	before := testkit.Read(t, r.dst.arg())
	for name := range before {
		r.Run("copy", "src/file", "dst/"+name).Expect(2)
	}
	r.expectHolds(before)
}

func TestCopysSourcesDoNotOverwriteEachOtherOnExFAT(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	testkit.MountExFAT(t, r.Path("stick"))
	r.write(tree{"name": "lower", "NAME": "UPPER", "docs/page": "lower", "DOCS/page": "UPPER"})
	r.dst = directory{t, r.Path("stick")}
	for range 2 {
		result := r.Run("copy", "--json", "-j1", "src/NAME", "src/name", "src/DOCS", "src/docs", "stick").Expect(1)
		parseReport(t, result).expectError("name", "case").expectError("docs", "case")
		r.expectHolds(tree{"NAME": "UPPER", "DOCS/page": "UPPER"})
	}
}

func TestCopyingOneFileSweepsUpAfterAKilledCopy(t *testing.T) {
	t.Parallel()
	r := localRig(t)
	testkit.MountExFAT(t, r.Path("stick"))
	r.write(tree{"film": "whole"})
	r.must(os.WriteFile(r.Path("stick/"+tempPrefix+"0123456789abcdef.tmp"), []byte("wh"), 0o600))
	r.Run("copy", "src/film", "stick").Expect(0)
	testkit.Read(t, r.Path("stick")).Expect(t, tree{"film": "whole"})
}
