package client

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"sandhub/session/wire"
)

// Stdin returns the standard input of a detached process, or of a job with StdinOpen. A write
// returns once the process's pipe has taken all of it.
func (c *Client) Stdin(ctx context.Context, process wire.ProcessRef) io.WriteCloser {
	return stdin{ctx, c, process}
}

type stdin struct {
	ctx     context.Context
	client  *Client
	process wire.ProcessRef
}

func (s stdin) Write(data []byte) (written int, _ error) {
	for written < len(data) {
		piece := data[written:min(len(data), written+1<<20)]
		args := wire.ProcessWrite{ProcessRef: s.process, Data: base64.StdEncoding.EncodeToString(piece), Encoding: "base64"}
		if _, err := ProcessWrite.Call(s.ctx, s.client, args); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

func (s stdin) Close() error {
	_, err := ProcessCloseStdin.Call(s.ctx, s.client, s.process)
	return err
}

// Upload replaces a file of the client's tree with content of any size. If it fails, the file is
// unchanged. Unlike a call, it is not retried when its connection breaks.
func (c *Client) Upload(ctx context.Context, path string, content io.Reader) error {
	return c.put(ctx, path, url.Values{}, content, &wire.Sized{})
}

// UploadWithMode is Upload, and also sets the file's permissions.
func (c *Client) UploadWithMode(ctx context.Context, path string, content io.Reader, mode fs.FileMode) error {
	return c.put(ctx, path, url.Values{"mode": {fmt.Sprintf("%o", mode.Perm())}}, content, &wire.Sized{})
}

// UploadArchive adds the content of a tar archive to a directory: all of it, or nothing.
func (c *Client) UploadArchive(ctx context.Context, dir string, archive io.Reader) (result wire.Unpacked, err error) {
	err = c.put(ctx, dir, url.Values{"archive": {"tar"}}, archive, &result)
	return result, err
}

func (c *Client) put(ctx context.Context, path string, query url.Values, content io.Reader, result any) error {
	body, err := c.transfer(ctx, http.MethodPut, path, query, io.NopCloser(content))
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(body).Decode(&wire.Answer{Result: result})
}

// Download returns a file of the client's tree, which the caller must close. If the connection
// breaks, a read fails.
func (c *Client) Download(ctx context.Context, path string) (io.ReadCloser, error) {
	return c.transfer(ctx, http.MethodGet, path, url.Values{}, nil)
}

// DownloadArchive is Download for what a directory holds, as a tar archive.
func (c *Client) DownloadArchive(ctx context.Context, dir string) (io.ReadCloser, error) {
	return c.transfer(ctx, http.MethodGet, dir, url.Values{"archive": {"tar"}}, nil)
}

func (c *Client) transfer(ctx context.Context, method, path string, query url.Values, content io.Reader) (io.ReadCloser, error) {
	workspace, err := WorkspaceInfo.Call(ctx, c, wire.Target{}) // the URL must name the workspace
	if err != nil {
		return nil, err
	}
	escaped := strings.ReplaceAll(url.PathEscape(path), "%2F", "/")
	query.Set("tree", c.config.Tree)
	address := c.base + "/v1/workspaces/" + workspace.ID + "/files/" + escaped + "?" + query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, address, content)
	if err != nil {
		return nil, err
	}
	request.Header = c.header()
	response, err := c.httpClient.Do(request)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, c.unreachable(err)
	case response.StatusCode != http.StatusOK:
		defer response.Body.Close()
		return nil, c.refusal(response)
	}
	return response.Body, nil
}
