package server

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"

	"sandhub/hub/files"
	"sandhub/server/httpio"
	"sandhub/session/call"
	"sandhub/session/wire"
)

// The formats of a directory in a transfer.
const (
	tarFormat  = "tar"
	gzipFormat = "tar.gz"
	zipFormat  = "zip"
)

// fileOf returns the caller and the path of an upload or a download.
func (s *server) fileOf(c echo.Context, tree string) (*call.Caller, string) {
	workspace, file := placeOfFile(c)
	return s.caller(c, placeQuery{workspace, tree}), file
}

func placeOfFile(c echo.Context) (workspace, file string) {
	// echo's parameters are escaped or not, depending on what else the path holds.
	parts := strings.SplitN(c.Request().URL.EscapedPath(), "/", 6)
	workspace, _ = url.PathUnescape(parts[3])
	file, _ = url.PathUnescape(parts[len(parts)-1])
	return workspace, file
}

func (s *server) upload(c echo.Context) error {
	var query struct {
		Tree     string `schema:"tree"`
		SHA256   string `schema:"sha256"`
		Mode     string `schema:"mode"`
		Anywhere bool   `schema:"anywhere"`
		Archive  string `schema:"archive"`
	}
	if err := decodeQuery(c.Request(), &query, "tree, sha256, mode, anywhere and archive"); err != nil {
		return err
	}
	header := c.Request().Header
	for _, name := range []string{"Content-Range", "If-Match", "If-None-Match", "If-Unmodified-Since"} {
		if header.Get(name) != "" {
			return wire.Invalid.Errorf("an upload takes no %s, and replaces the whole file; for a condition, give sha256=HASH or sha256=none", name)
		}
	}
	caller, file := s.fileOf(c, query.Tree)
	write := wire.Write{Path: file, SHA256: query.SHA256}
	if query.Mode != "" {
		write.Mode = new(wire.Mode)
		if err := write.Mode.UnmarshalJSON([]byte(strconv.Quote(query.Mode))); err != nil {
			return wire.Invalid.Errorf("%v", err)
		}
	}
	upload := files.Call{Operation: files.Upload, Anywhere: query.Anywhere, Arguments: write, Send: streamingBody(c), Result: &wire.Sized{}}
	if query.Archive != "" {
		if query.SHA256 != "" || query.Mode != "" {
			return wire.Invalid.Errorf("sha256 and mode are for one file; leave them out with archive")
		}
		content, err := decompress(upload.Send, query.Archive)
		if err != nil {
			return err
		}
		upload = files.Call{Operation: files.Unpack, Anywhere: query.Anywhere, Arguments: wire.Watch{Path: file}, Send: content, Result: &wire.Unpacked{}}
	}
	return answerWith(c, caller.Files(c.Request().Context(), 0, file, upload))
}

// decompress runs in the hub, so that disk_mb is checked against what an archive holds.
func decompress(body io.Reader, format string) (io.Reader, error) {
	switch format {
	case tarFormat:
		return body, nil
	case gzipFormat:
		content, err := gzip.NewReader(body)
		if err != nil {
			return nil, wire.Invalid.Errorf("the body is not compressed with gzip; for a plain archive, use archive=tar")
		}
		return content, nil
	}
	return nil, wire.Invalid.Errorf(`archive is %.40q; an upload takes "tar" or "tar.gz"`, format)
}

func (s *server) download(c echo.Context) error {
	var query struct {
		Tree     string `schema:"tree"`
		Anywhere bool   `schema:"anywhere"`
		Archive  string `schema:"archive"`
	}
	if err := decodeQuery(c.Request(), &query, "tree, anywhere and archive"); err != nil {
		return err
	}
	caller, file := s.fileOf(c, query.Tree)
	var download files.Call
	switch query.Archive {
	case "":
		download = httpio.Download(c.Response(), c.Request(), file)
	case tarFormat, gzipFormat, zipFormat:
		download = archiveDownload(c, file, query.Archive)
	default:
		return wire.Invalid.Errorf(`archive is %.40q; use "tar", "tar.gz" or "zip"`, query.Archive)
	}
	download.Anywhere = query.Anywhere
	answer := caller.Files(c.Request().Context(), call.Reads, file, download)
	switch {
	case answer.Error == nil:
		return nil
	case c.Response().Committed: // only a broken connection can tell the client now
		panic(http.ErrAbortHandler)
	}
	return answer.Error
}

func archiveDownload(c echo.Context, dir, format string) files.Call {
	receive := func(conn io.ReadWriter) (err error) {
		httpio.SetAttachment(c.Response(), path.Base(path.Join("/files", dir))+"."+format)
		c.Response().WriteHeader(http.StatusOK)
		out := &httpio.Writer{ResponseWriter: c.Response()}
		switch {
		case c.Request().Method == http.MethodHead:
		case format == gzipFormat:
			compressed, _ := gzip.NewWriterLevel(out, gzip.BestSpeed) // that level is valid
			if err = files.ReceiveChunks(compressed, conn); err == nil {
				err = compressed.Close()
			}
		default:
			err = files.ReceiveChunks(out, conn)
		}
		if err != nil {
			return wire.Unavailable.Errorf("the download was interrupted: %v", err)
		}
		return nil
	}
	return files.Call{Operation: files.Pack, Arguments: files.PackArguments{Path: dir, Zip: format == zipFormat}, Result: &wire.None{}, Receive: receive}
}
