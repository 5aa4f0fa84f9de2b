package store

import "database/sql"

// Workspace is a workspace's row.
type Workspace struct {
	Serial                            int
	ID, Name, Dir                     string
	Settings, System, Snapshot        string
	Pooled                            bool
	CreatedAt, LastActiveAt, JobLease int64
}

// Tree is a tree's row.
type Tree struct {
	Workspace, Name, Parent string
	Layers                  string
	CreatedAt               int64
}

// Kernel is a kernel's row.
type Kernel struct {
	Workspace, Tree, Name, Language string
	Save, Lost                      string
	Count                           int
}

// Skill is a skill's row.
type Skill struct{ Workspace, Name, Description, Cmd, Params string }

const workspaceColumns = "serial, id, name, dir, settings, created_at, job_lease, system, snapshot, pooled, last_active_at"

func (w *Workspace) fields() []any {
	return []any{&w.Serial, &w.ID, &w.Name, &w.Dir, &w.Settings, &w.CreatedAt, &w.JobLease, &w.System, &w.Snapshot, &w.Pooled, &w.LastActiveAt}
}

func (t *Tree) fields() []any {
	return []any{&t.Workspace, &t.Name, &t.Parent, &t.CreatedAt, &t.Layers}
}

func (k *Kernel) fields() []any {
	return []any{&k.Workspace, &k.Tree, &k.Name, &k.Language, &k.Save, &k.Count, &k.Lost}
}

// Workspaces returns all workspaces, oldest first.
func (s *Store) Workspaces() ([]Workspace, error) {
	return all(s, (*Workspace).fields, "SELECT "+workspaceColumns+" FROM workspaces ORDER BY serial")
}

func insertWorkspace(tx *sql.Tx, w *Workspace) error {
	return tx.QueryRow("INSERT INTO workspaces ("+workspaceColumns+") VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING serial", w.fields()[1:]...).Scan(&w.Serial)
}

// Rename gives a workspace another name.
func (s *Store) Rename(id, name string) error {
	return s.exec("UPDATE workspaces SET name = ? WHERE id = ?", name, id)
}

// AddWorkspace adds a workspace with its first tree, and sets its Serial.
func (s *Store) AddWorkspace(w *Workspace, tree string, contents Contents) error {
	return s.transact(func(tx *sql.Tx) error {
		err := insertWorkspace(tx, w)
		if err == nil {
			_, err = tx.Exec("INSERT INTO trees VALUES (?, ?, '', ?, ?)", w.ID, tree, w.CreatedAt, contents.Layers)
		}
		if err != nil {
			return err
		}
		return addContents(tx, w.ID, tree, contents)
	})
}

// HandOut makes a pooled workspace an ordinary one.
func (s *Store) HandOut(id, name, settings string, createdAt int64) error {
	return s.exec("UPDATE workspaces SET name = ?1, settings = ?2, created_at = ?3, last_active_at = ?3, pooled = 0 WHERE id = ?4", name, settings, createdAt, id)
}

// SetSettings replaces a workspace's settings.
func (s *Store) SetSettings(id, settings string, lastActiveAt int64) error {
	return s.exec("UPDATE workspaces SET settings = ?, last_active_at = max(last_active_at, ?) WHERE id = ?", settings, lastActiveAt, id)
}

// SetLastActive records when some workspaces were last active, by their ids.
func (s *Store) SetLastActive(times map[string]int64) error {
	return s.transact(func(tx *sql.Tx) error {
		for id, at := range times {
			if _, err := tx.Exec("UPDATE workspaces SET last_active_at = max(last_active_at, ?) WHERE id = ?", at, id); err != nil {
				return err
			}
		}
		return nil
	})
}

// SetDir moves the workspace with a name to another directory, and forgets the processes and the kernels' saves
// that belong to the old one. It writes nothing if the workspace is already there, or does not exist.
func (s *Store) SetDir(name, dir string) error {
	return s.transact(func(tx *sql.Tx) error {
		const moved = "workspace IN (SELECT id FROM workspaces WHERE name = ? AND dir != ?)"
		_, err := tx.Exec("DELETE FROM processes WHERE "+moved, name, dir)
		if err == nil {
			_, err = tx.Exec("UPDATE kernels SET save = '' WHERE "+moved, name, dir)
		}
		if err == nil {
			_, err = tx.Exec("UPDATE workspaces SET dir = ?2 WHERE name = ?1 AND dir != ?2", name, dir)
		}
		return err
	})
}

// LeaseJobs records that job and cell numbers up to lease may be in use.
func (s *Store) LeaseJobs(id string, lease int64) error {
	return s.exec("UPDATE workspaces SET job_lease = max(job_lease, ?) WHERE id = ?", lease, id)
}

// DeleteWorkspace deletes a workspace and all its records.
func (s *Store) DeleteWorkspace(id string) error {
	return s.exec("DELETE FROM workspaces WHERE id = ?", id)
}

// Trees returns the trees of all workspaces.
func (s *Store) Trees() ([]Tree, error) {
	return all(s, (*Tree).fields, "SELECT * FROM trees")
}

// AddTree adds a tree.
func (s *Store) AddTree(t Tree) error {
	return s.exec("INSERT INTO trees VALUES (?, ?, ?, ?, ?)", t.Workspace, t.Name, t.Parent, t.CreatedAt, t.Layers)
}

// DeleteTree deletes a tree, with its kernels and processes. It goes by the time of creation, since a later tree can have the same name.
func (s *Store) DeleteTree(workspace string, createdAt int64) error {
	return s.exec("DELETE FROM trees WHERE workspace = ? AND created_at = ?", workspace, createdAt)
}

// Kernels returns the kernels of all workspaces.
func (s *Store) Kernels() ([]Kernel, error) {
	return all(s, (*Kernel).fields, "SELECT * FROM kernels")
}

// AddKernel adds a kernel, or sets its language. A kernel that exists keeps its save.
func (s *Store) AddKernel(k Kernel) error {
	return s.exec("INSERT INTO kernels (workspace, tree, name, language) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET language = excluded.language",
		k.Workspace, k.Tree, k.Name, k.Language)
}

// SetKernelSave adds or replaces a kernel, with its save.
func (s *Store) SetKernelSave(k Kernel) error {
	return s.exec("INSERT OR REPLACE INTO kernels VALUES (?, ?, ?, ?, ?, ?, ?)", k.Workspace, k.Tree, k.Name, k.Language, k.Save, k.Count, k.Lost)
}

// ClearKernelSave takes a save away from the kernel that has it, if any does.
func (s *Store) ClearKernelSave(workspace, tree, save string) error {
	return s.exec("UPDATE kernels SET save = '' WHERE workspace = ? AND tree = ? AND save = ?", workspace, tree, save)
}

// DeleteKernel deletes a kernel.
func (s *Store) DeleteKernel(workspace, tree, name string) error {
	return s.exec("DELETE FROM kernels WHERE workspace = ? AND tree = ? AND name = ?", workspace, tree, name)
}

// Skills returns the skills of all workspaces.
func (s *Store) Skills() ([]Skill, error) {
	return all(s, (*Skill).fields, "SELECT * FROM skills")
}

// SkillsOf returns the skills of one workspace.
func (s *Store) SkillsOf(workspace string) ([]Skill, error) {
	return all(s, (*Skill).fields, "SELECT * FROM skills WHERE workspace = ?", workspace)
}

func (k *Skill) fields() []any {
	return []any{&k.Workspace, &k.Name, &k.Description, &k.Cmd, &k.Params}
}

// SaveSkill adds or replaces a skill.
func (s *Store) SaveSkill(k Skill) error {
	return s.exec("INSERT OR REPLACE INTO skills VALUES (?, ?, ?, ?, ?)", k.Workspace, k.Name, k.Description, k.Cmd, k.Params)
}

// DeleteSkill deletes a skill.
func (s *Store) DeleteSkill(workspace, name string) error {
	return s.exec("DELETE FROM skills WHERE workspace = ? AND name = ?", workspace, name)
}
