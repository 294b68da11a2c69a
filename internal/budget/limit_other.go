//go:build !unix

package budget

func descriptorLimit() int { return 8192 }
