package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheGeneratedFilesAreUpToDate(t *testing.T) {
	files, err := generate("..")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		if content, err := os.ReadFile(filepath.Join("..", path)); err != nil || string(content) != want {
			t.Errorf("server/client/%s is stale (%v); run task generate", path, err)
		}
	}
}
