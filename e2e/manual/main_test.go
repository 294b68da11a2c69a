//go:build linux

// Package manual_test checks that what the docs and the help say can be typed.
package manual_test

import (
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestScripts(t *testing.T) { testkit.Scripts(t, "testdata") }
