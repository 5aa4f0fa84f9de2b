package workspace

import (
	"io"

	"sandhub/session/wire"
)

// admitBytes refuses bytes that a client is about to write, if they would take the workspace past its disk_mb.
// Otherwise the limit would stop the workspace's commands for what they have not done.
func (w *Workspace) admitBytes(size int) error {
	limitMB := *w.limits().DiskMB
	if limitMB == 0 {
		return nil
	}
	all := &w.disk.all
	fits := func(m measurement) bool {
		return !m.began.IsZero() && m.bytes+all.admitted.Load()-m.admitted+int64(size) <= limitMB<<20
	}
	if last := all.read(0); !fits(last) || last.isOld() {
		if !fits(all.measure()) {
			return wire.Limit.Errorf("the file does not fit in the workspace's disk_mb of %d, so it was not written; remove some files, or raise the limit with workspace_update", limitMB)
		}
	}
	all.admitted.Add(int64(size))
	return nil
}

// AdmitFile refuses a file that does not fit in disk_mb. A small one always fits, so that a full workspace can be tidied up.
func (w *Workspace) AdmitFile(size int) error {
	if size <= diskSlack {
		return nil
	}
	return w.admitBytes(size)
}

// Admitting returns a reader that fails once what it has read does not fit in disk_mb.
func (w *Workspace) Admitting(content io.Reader) io.Reader { return admittingReader{w, content} }

type admittingReader struct {
	workspace *Workspace
	content   io.Reader
}

func (r admittingReader) Read(buffer []byte) (int, error) {
	size, err := r.content.Read(buffer)
	if size > 0 {
		if refusal := r.workspace.admitBytes(size); refusal != nil {
			return 0, refusal
		}
	}
	return size, err
}
