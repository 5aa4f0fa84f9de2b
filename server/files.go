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
	}
	if err := decodeQuery(c.Request(), &query, "tree and anywhere"); err != nil {
		return err
	}
	caller, file := s.fileOf(c, query.Tree)
	var size wire.Sized
	download := files.Call{Operation: files.Download, Anywhere: query.Anywhere, Arguments: wire.Watch{Path: file}, Result: &size, Receive: func(content io.Reader) error {
		// The file comes from the sandbox, so no browser may run it with the console's origin.
		header := c.Response().Header()
		header.Set("Content-Type", "application/octet-stream")
		header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(file)}))
		header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Length", strconv.FormatInt(size.Size, 10))
		c.Response().WriteHeader(http.StatusOK)
		if _, err := io.CopyN(deadlineWriter{c.Response()}, content, size.Size); err != nil {
			return wire.Unavailable.Errorf("the download was interrupted: %v", err)
		}
		return nil
	}}
	if answer := caller.Files(c.Request().Context(), call.Reads, file, download); answer.Error != nil {
		return answer.Error
	}
	return nil
}
