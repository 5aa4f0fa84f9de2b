package server

import (
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"sandhub/hub/files"
	"sandhub/session/call"
	"sandhub/session/wire"
)

// fileOf returns the caller and the path of an upload or a download.
func (s *server) fileOf(c echo.Context, tree string) (*call.Caller, string) {
	// echo's parameters are escaped or not, depending on what else the path holds.
	parts := strings.SplitN(c.Request().URL.EscapedPath(), "/", 6)
	workspace, _ := url.PathUnescape(parts[3])
	file, _ := url.PathUnescape(parts[len(parts)-1])
	return s.caller(c, placeQuery{workspace, tree}), file
}

func (s *server) upload(c echo.Context) error {
	var query struct {
		Tree     string `schema:"tree"`
		SHA256   string `schema:"sha256"`
		Anywhere bool   `schema:"anywhere"`
	}
	if err := decodeQuery(c.Request(), &query, "tree, sha256 and anywhere"); err != nil {
		return err
	}
	caller, file := s.fileOf(c, query.Tree)
	upload := files.Call{Operation: files.Upload, Anywhere: query.Anywhere, Arguments: wire.Write{Path: file, SHA256: query.SHA256}, Send: streamingBody(c), Result: &wire.Sized{}}
	return answerWith(c, caller.Files(c.Request().Context(), 0, file, upload))
}

func (s *server) download(c echo.Context) error {
	var query struct {
		Tree     string `schema:"tree"`
		Anywhere bool   `schema:"anywhere"`
		Zip      bool   `schema:"zip"`
	}
	if err := decodeQuery(c.Request(), &query, "tree, anywhere and zip"); err != nil {
		return err
	}
	caller, file := s.fileOf(c, query.Tree)
	var size wire.Sized
	download := files.Call{Operation: files.Download, Anywhere: query.Anywhere, Arguments: wire.Watch{Path: file}, Result: &size}
	if query.Zip {
		download.Operation = files.Archive
	}
	download.Receive = func(content io.Reader) (err error) {
		if query.Zip {
			beginAttachment(c, path.Base(path.Join("/files", file))+".zip")
			err = files.ReceiveChunks(deadlineWriter{c.Response()}, content)
		} else {
			c.Response().Header().Set("Content-Length", strconv.FormatInt(size.Size, 10))
			beginAttachment(c, path.Base(file))
			_, err = io.CopyN(deadlineWriter{c.Response()}, content, size.Size)
		}
		if err != nil {
			return wire.Unavailable.Errorf("the download was interrupted: %v", err)
		}
		return nil
	}
	answer := caller.Files(c.Request().Context(), call.Reads, file, download)
	switch {
	case answer.Error == nil:
		return nil
	case query.Zip && c.Response().Committed: // with no length, only a broken connection tells the client
		panic(http.ErrAbortHandler)
	}
	return answer.Error
}

// beginAttachment is for a file from the sandbox, which no browser may run with the console's origin.
func beginAttachment(c echo.Context, name string) {
	header := c.Response().Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("Cache-Control", "no-store")
	c.Response().WriteHeader(http.StatusOK)
}
