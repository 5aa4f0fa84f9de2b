package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	pythonPackage   = "python/sandhub/"
	asyncPackage    = pythonPackage + "_async/"
	blockingPackage = pythonPackage + "_sync/"
	// runtimeModule is the only one that each package has by hand.
	runtimeModule = "runtime.py"
)

var (
	asyncWords   = regexp.MustCompile(`\b(async |await |Async([A-Z]))`)
	asyncMethods = strings.NewReplacer("__aenter__", "__enter__", "__aexit__", "__exit__", "__aiter__", "__iter__")
)

// blockingPython returns the modules of asyncPackage without async and await. tools is the source of its generated module.
func blockingPython(dir, tools string) (map[string]string, error) {
	paths, _ := filepath.Glob(filepath.Join(dir, asyncPackage, "*.py")) // the pattern is valid
	sources := map[string]string{}
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		sources[filepath.Base(path)] = string(source)
	}
	sources["tools.py"] = tools
	delete(sources, runtimeModule)
	files := map[string]string{}
	for name, source := range sources {
		heading := "# Generated from ../_async/" + name + " by `task generate`. Do not edit.\n"
		files[blockingPackage+name] = heading + asyncMethods.Replace(asyncWords.ReplaceAllString(source, "$2"))
	}
	return files, nil
}
