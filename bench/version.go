package main

import (
	"debug/buildinfo"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

var versionPattern = regexp.MustCompile(`\d+\.\d+(\.\d+)?`)

// versionOf asks the package that installed a program before the program
// itself, because many Go programs built from source don't know their version.
func versionOf(program string) string {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "(version unknown)"
	}
	if filepath.Base(path) == "treehaul" {
		out, _ := exec.Command(path, "--version").Output()
		if words := strings.Fields(string(out)); len(words) > 1 {
			return words[1]
		}
	}
	if info, err := buildinfo.ReadFile(path); err == nil && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	conda, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "..", "conda-meta", filepath.Base(path)+"-[0-9]*.json"))
	if len(conda) == 1 {
		return versionPattern.FindString(filepath.Base(conda[0]))
	}
	for _, arg := range []string{"--version", "version"} {
		out, err := exec.Command(path, arg).Output()
		if err != nil {
			continue
		}
		first, _, _ := strings.Cut(string(out), "\n")
		if version := versionPattern.FindString(first); version != "" {
			return version
		}
		break
	}
	return "(version unknown)"
}
