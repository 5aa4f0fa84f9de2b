package gitguard

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"sandhub/hub/git"
)

// maxSettings bounds the file of a sandbox's own git settings, in bytes.
const maxSettings = 1 << 20

// change is the sandbox's own values of one key. It lapses if the host changes that key too.
type change struct {
	Key  string   `json:"key"`
	Host []string `json:"host,omitempty"`
	Own  []string `json:"own,omitempty"`
}

// settings holds how the sandbox has changed the host's configuration files. The host's git never sees that.
type settings struct {
	file string
	// changes is keyed by the path of the host's file.
	changes map[string][]change
}

func loadSettings(file string) (*settings, error) {
	s := &settings{file: file, changes: map[string][]change{}}
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = json.Unmarshal(content, &s.changes)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the sandbox's git settings in %s: %w", file, err)
	}
	return s, nil
}

// inSandbox are the settings under which git writes a plain index, and git gc leaves worktrees alone.
var (
	inSandbox    = git.Config{{Key: "core.splitindex", Value: "false"}, {Key: "gc.worktreepruneexpire", Value: "never"}}
	notInSandbox = []string{"core.splitindex", "gc.worktreepruneexpire", "index.sparse", "index.threads", "index.recordendofindexentries", "index.recordoffsettable"}
)

// hostSettings reads one of the host's files, as the sandbox sees it before its own changes.
func hostSettings(file target) (git.Config, error) {
	text, _, err := file.read(git.MaxConfig)
	if err != nil {
		return nil, err
	}
	config, err := git.ParseConfig(string(text))
	config = slices.DeleteFunc(config, func(setting git.Setting) bool { return slices.Contains(notInSandbox, setting.Key) })
	return append(config, inSandbox...), err
}

func byKey(config git.Config) map[string][]string {
	values := map[string][]string{}
	for _, setting := range config {
		values[setting.Key] = append(values[setting.Key], setting.Value)
	}
	return values
}

// view returns the host's settings with the sandbox's changes. Those come last, so that no included file overrides them.
func (s *settings) view(path string, host git.Config) git.Config {
	hostValues := byKey(host)
	replaced := map[string]bool{}
	var own git.Config
	for _, c := range s.changes[path] {
		if slices.Equal(c.Host, hostValues[c.Key]) {
			replaced[c.Key] = true
			for _, value := range c.Own {
				own = append(own, git.Setting{Key: c.Key, Value: value})
			}
		}
	}
	kept := slices.DeleteFunc(slices.Clone(host), func(setting git.Setting) bool { return replaced[setting.Key] })
	return append(kept, own...)
}

// keep records how a new text of a file differs from the host's settings. Its error is for the sandbox to read.
func (s *settings) keep(path string, host git.Config, text string) error {
	own, err := git.ParseConfig(text)
	if err != nil {
		return err
	}
	hostValues := byKey(host)
	ownValues := byKey(own)
	seen := map[string]bool{}
	var changes []change
	for _, setting := range slices.Concat(own, host) {
		key := setting.Key
		if seen[key] || slices.Equal(hostValues[key], ownValues[key]) {
			continue
		}
		if describesFormat(key) {
			return fmt.Errorf("%.100s says how the repository is stored, which the host's git must know too; set it on the host", key)
		}
		seen[key] = true
		changes = append(changes, change{Key: key, Host: hostValues[key], Own: ownValues[key]})
	}
	all := maps.Clone(s.changes)
	all[path] = changes
	if err := s.save(all); err != nil {
		return err
	}
	s.changes = all
	return nil
}

func describesFormat(key string) bool {
	return key == "core.repositoryformatversion" || key == "core.sparsecheckout" || strings.HasPrefix(key, "extensions.") || strings.HasSuffix(key, ".promisor")
}

func (s *settings) save(changes map[string][]change) error {
	encoded, _ := json.Marshal(changes) // it holds only strings
	if len(encoded) > maxSettings {
		return fmt.Errorf("the sandbox's own settings would be above %d MiB; put some in ~/.gitconfig", maxSettings>>20)
	}
	if err := os.WriteFile(s.file+".new", encoded, 0o600); err != nil {
		return err
	}
	return os.Rename(s.file+".new", s.file)
}
