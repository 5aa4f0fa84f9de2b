package kernel

import (
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// importStatement matches an import of a driver module at any indentation, so it also finds lazy
// imports and those under TYPE_CHECKING. Exactly one group holds the names of the modules.
var importStatement = regexp.MustCompile(`(?m)^[ \t]*(?:` +
	`from (?:\.|sandhub_kernel) import (\([^)]*\)|[^#\n]+)` +
	`|from (?:sandhub_kernel)?\.(\w+) import` +
	`|import sandhub_kernel\.(\w+))`)

// pythonImports maps each module of the Python driver to the driver modules that it imports.
func pythonImports(t *testing.T) map[string][]string {
	files, err := fs.Glob(drivers, "drivers/sandhub_kernel/*.py")
	if err != nil {
		t.Fatal(err)
	}
	word := regexp.MustCompile(`\w+`)
	imports := map[string][]string{}
	for _, file := range files {
		source, err := drivers.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		module := strings.TrimSuffix(path.Base(file), ".py")
		for _, match := range importStatement.FindAllStringSubmatch(string(source), -1) {
			names := word.FindAllString(strings.Join(match[1:], " "), -1)
			imports[module] = append(imports[module], names...)
		}
	}
	return imports
}

func TestPythonDriverHasNoImportCycle(t *testing.T) {
	imports := pythonImports(t)
	if !slices.Contains(imports["driver"], "forking") {
		t.Fatalf("the scan missed driver's lazy import of forking; it found %v", imports)
	}
	checked := map[string]bool{}
	var visit func(module string, importers []string)
	visit = func(module string, importers []string) {
		if start := slices.Index(importers, module); start >= 0 {
			t.Errorf("import cycle: %s -> %s", strings.Join(importers[start:], " -> "), module)
			return
		}
		if checked[module] {
			return
		}
		checked[module] = true
		for _, imported := range imports[module] {
			visit(imported, append(importers, module))
		}
	}
	for _, module := range slices.Sorted(maps.Keys(imports)) {
		visit(module, nil)
	}
}
