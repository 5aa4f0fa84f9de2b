package store

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"sandhub/session/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnOlderFormatIsMigratedAndANewerOneRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a ?#%.db")
	plain := filepath.Join(filepath.Dir(path), "first.db")
	first, _ := migrations.ReadFile("migrations/001_workspaces.sql")
	db, err := sql.Open("sqlite", plain)
	check(t, err)
	_, err = db.Exec(string(first)+"INSERT INTO workspaces VALUES (1, 'ws-1', 'kept', '', '{}', 1, 0, 0); PRAGMA user_version = 1; VACUUM INTO ?", path)
	check(t, err)
	check(t, db.Close())

	s, err := Open(path)
	check(t, err)
	check(t, s.AddToken(Token{ID: "t", Hash: []byte{1}, Workspace: "ws-1"}))
	if rows, err := s.Workspaces(); err != nil || rows[0].Name != "kept" {
		t.Fatal(rows, err)
	}
	check(t, s.exec("PRAGMA user_version = 999"))
	check(t, s.Close())
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Fatal(err)
	}
}

func TestTheKernelsOfFormatTwoOpenWithNoSave(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	first, _ := migrations.ReadFile("migrations/001_workspaces.sql")
	second, _ := migrations.ReadFile("migrations/002_tokens.sql")
	db, err := sql.Open("sqlite", path)
	check(t, err)
	_, err = db.Exec(string(first) + string(second) + `INSERT INTO workspaces VALUES (1, 'ws-1', 'kept', '', '{}', 1, 0, 0);
		INSERT INTO trees VALUES ('ws-1', 'main', '', 1); INSERT INTO kernels VALUES ('ws-1', 'main', 'k', 'python'); PRAGMA user_version = 2`)
	check(t, err)
	check(t, db.Close())

	s, err := Open(path)
	check(t, err)
	defer s.Close()
	row := Kernel{Workspace: "ws-1", Tree: "main", Name: "k", Language: "python", Lost: "[]"}
	expect := func(save string) {
		t.Helper()
		row.Save = save
		if rows, err := s.Kernels(); err != nil || len(rows) != 1 || rows[0] != row {
			t.Fatal(rows, err)
		}
	}
	expect("")
	row.Save = "kernel-1"
	check(t, s.SetKernelSave(row))
	check(t, s.AddKernel(row))
	expect("kernel-1")
	check(t, s.SetDir("kept", "/another/project"))
	expect("")
}

func TestAFullDatabaseSaysWhatToDo(t *testing.T) {
	s, err := Open(filepath.Join(t.TempDir(), "db"))
	check(t, err)
	defer s.Close()
	check(t, s.exec("PRAGMA max_page_count = 1"))
	if got := wire.ErrorOf(s.AddWorkspace(&Workspace{Settings: strings.Repeat("x", 1<<20)}, "main", Contents{})); got == nil || got.Code != wire.Unavailable {
		t.Fatal(got)
	}
}

func TestAKeyIsFreeAgainOnlyAfterItsTime(t *testing.T) {
	s, err := Open(filepath.Join(t.TempDir(), "db"))
	check(t, err)
	defer s.Close()
	taken := func(now int64) bool {
		earlier, err := s.ClaimKey([]byte("k"), []byte("call"), now, now)
		check(t, err)
		return earlier != nil
	}
	if taken(1) || !taken(1000) {
		t.Fatal("a running call does not hold its key")
	}
	check(t, s.AbandonKeys(2000))
	if !taken(1999) || taken(2000) {
		t.Fatal("the key does not last until its time")
	}
}
