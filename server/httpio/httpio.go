// Package httpio moves bodies of any size, and gives up on a client that stalls.
package httpio

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"strconv"
	"time"

	"sandhub/hub/files"
	"sandhub/session/wire"
)

// BodyTimeout is how long a client may pause in the middle of a request's body.
const BodyTimeout = time.Minute

const drainTimeout = 5 * time.Second

// Body returns the request's body, which may take any time as long as it keeps coming.
func Body(w http.ResponseWriter, r *http.Request) io.Reader {
	return &deadlineReader{r.Body, http.NewResponseController(w)}
}

type deadlineReader struct {
	body    io.Reader
	control *http.ResponseController
}

func (r *deadlineReader) Read(buffer []byte) (int, error) {
	_ = r.control.SetReadDeadline(time.Now().Add(BodyTimeout))
	n, err := r.body.Read(buffer)
	if err == io.EOF {
		_ = r.control.SetReadDeadline(time.Time{}) // otherwise the deadline would cancel the call
	}
	return n, err
}

// Drain reads the rest of a body whose request has been answered, in full duplex. Most clients read nothing until they
// have sent their whole body, so closing now would lose the answer.
func Drain(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	if control.Flush() != nil {
		return
	}
	_ = control.SetReadDeadline(time.Now().Add(drainTimeout))
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		panic(http.ErrAbortHandler) // the rest of the body must not be read as a request
	}
}

// Writer gives up on a client that has stopped reading, which would keep its workspace awake.
type Writer struct {
	http.ResponseWriter
	// Written counts the bytes of the body.
	Written int64
}

func (w *Writer) Write(data []byte) (int, error) {
	defer w.limitWait()()
	n, err := w.ResponseWriter.Write(data)
	w.Written += int64(n)
	return n, err
}

// Flush implements http.Flusher. After a failure, the next Write fails.
func (w *Writer) Flush() {
	defer w.limitWait()()
	_ = http.NewResponseController(w.ResponseWriter).Flush()
}

// Unwrap is for http.ResponseController.
func (w *Writer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *Writer) limitWait() (lift func()) {
	control := http.NewResponseController(w.ResponseWriter)
	_ = control.SetWriteDeadline(time.Now().Add(5 * BodyTimeout)) // only a closed connection fails it
	return func() { _ = control.SetWriteDeadline(time.Time{}) }
}

// Download returns the operation that answers a request with a file, or with the range that it asks for.
func Download(w http.ResponseWriter, r *http.Request, file string) files.Call {
	var opened files.Opened
	receive := func(conn io.ReadWriter) error {
		SetAttachment(w, path.Base(file))
		w.Header().Set("ETag", fmt.Sprintf("%+.100q", opened.Version))
		out := &Writer{ResponseWriter: w}
		// It gets no time, since whole seconds cannot tell two versions apart.
		http.ServeContent(out, r, "", time.Time{}, files.NewRemoteFile(conn, opened))
		length, _ := strconv.ParseInt(w.Header().Get("Content-Length"), 10, 64)
		if r.Method == http.MethodGet && out.Written < length {
			return wire.Unavailable.Errorf("the download was interrupted")
		}
		return nil
	}
	return files.Call{Operation: files.Download, Arguments: wire.Watch{Path: file}, Result: &opened, Receive: receive}
}

// SetAttachment is for a file from the sandbox, which no browser may run with the console's origin.
func SetAttachment(w http.ResponseWriter, name string) {
	header := w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("Cache-Control", "no-store")
}
