package main

import (
	"os"
	"testing"
)

func TestTheConsolesTypesAreUpToDate(t *testing.T) {
	if source, err := os.ReadFile("../../../web/src/hub/wire.ts"); err != nil || string(source) != module() {
		t.Fatalf("web/src/hub/wire.ts is stale (%v); run task generate", err)
	}
}
