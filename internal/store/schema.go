package store

import (
	"embed"
	"strings"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrations are written for PostgreSQL, with SQLite's additions in /*sqlite … */ comments.
func migrations(postgres bool) (scripts []string) {
	dialect := strings.NewReplacer("BYTEA", "BLOB", "/*sqlite ", "", " */", "")
	files, _ := migrationFiles.ReadDir("migrations") // embedded, and sorted by name
	for _, file := range files {
		script, _ := migrationFiles.ReadFile("migrations/" + file.Name())
		if postgres {
			scripts = append(scripts, string(script))
		} else {
			scripts = append(scripts, dialect.Replace(string(script)))
		}
	}
	return scripts
}
