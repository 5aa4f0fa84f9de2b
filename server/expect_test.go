package server_test

import "testing"

type failureRecorder struct {
	testing.TB
	failed bool
}

func (r *failureRecorder) Errorf(string, ...any) { r.failed = true }

func TestExpectFailsOnAMisspeltPath(t *testing.T) {
	for path, misspelt := range map[string]bool{
		"oom": false, "files.0.error": false, "outputs.0.data.text/html": false, "cut.stderr.from": false,
		"omm": true, "files.0.eror": true, "files.error": true, "file.0.error": true, "cut.stderr.form": true,
	} {
		recorder := &failureRecorder{TB: t}
		expect(recorder, O{}, O{path: nil})
		if recorder.failed != misspelt {
			t.Errorf("%s: failed is %v", path, recorder.failed)
		}
	}
}
