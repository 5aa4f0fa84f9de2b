package workspace

import "testing"

func TestSettingsKeepTheirStoredFormat(t *testing.T) {
	for _, stored := range []string{
		`{}`,
		`{"env":{"A":"b"},"idle_timeout_ms":0,"network":{"mode":"none"},"limits":{"memory_mb":64,"cpus":0.5,"pids":0,"disk_mb":9}}`,
		`{"network":{"hosts":["*.example.com"]}}`,
		`{"network":{}}`, // an empty list of hosts
	} {
		settings, err := decodeSettings(stored)
		if n := settings.Network; n != nil && n.Mode == "" && n.Hosts == nil {
			t.Errorf("%s has neither a mode nor a list", stored)
		}
		if got := encodeSettings(settings); err != nil || got != stored {
			t.Errorf("%s became %s: %v", stored, got, err)
		}
	}
}
