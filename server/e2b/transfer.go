package e2b

import (
	"cmp"
	"compress/gzip"
	"context"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"strings"
	"syscall"
	"time"

	"sandhub/hub/files"
	"sandhub/server/httpio"
	"sandhub/session/call"
	"sandhub/session/wire"
)

const (
	metadataHeader = "X-Metadata-"
	drainTimeout   = 5 * time.Second
)

func (a *Adapter) download(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	if err := checkUser(r); err != nil {
		return err
	}
	name := toolPath(r.URL.Query().Get("path"))
	download := httpio.Download(w, r, name)
	download.Anywhere = true
	receive := download.Receive
	begun := false
	download.Receive = func(conn io.ReadWriter) error {
		begun = true
		return receive(conn)
	}
	answer := box.caller().Files(r.Context(), call.Reads, name, download)
	switch {
	case answer.Error == nil:
		return nil
	case begun: // only a broken connection can tell the client now
		panic(http.ErrAbortHandler)
	}
	return answer.Error
}

type writtenFile struct {
	Name     string            `json:"name"`
	Path     string            `json:"path"`
	Type     string            `json:"type"`
	Metadata map[string]string `json:"metadata,omitempty"`
}

func (a *Adapter) upload(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	written, err := receiveFiles(w, r, box)
	// Most clients read nothing until they have sent their whole body.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(drainTimeout))
	if _, unread := io.Copy(io.Discard, r.Body); unread == nil {
		_ = control.SetReadDeadline(time.Time{})
	}
	switch {
	case hasCode(err, wire.Limit):
		return errorf(http.StatusInsufficientStorage, "%v", err)
	case err != nil:
		return err
	}
	writeJSON(w, http.StatusOK, written)
	return nil
}

// receiveFiles writes a body that is one file, or a form with any number.
func receiveFiles(w http.ResponseWriter, r *http.Request, box *sandbox) (written []writtenFile, err error) {
	if err := checkUser(r); err != nil {
		return nil, err
	}
	body := httpio.Body(w, r)
	switch encoding := r.Header.Get("Content-Encoding"); encoding {
	case "", "identity":
	case "gzip":
		if body, err = gzip.NewReader(body); err != nil {
			return nil, invalid("the body is not compressed with gzip, though its Content-Encoding says so")
		}
	default:
		return nil, invalid("Content-Encoding is %.40q; use gzip, or none", encoding)
	}
	metadata := map[string]string{}
	for name := range r.Header {
		if key, ok := strings.CutPrefix(name, metadataHeader); ok {
			metadata[strings.ToLower(key)] = r.Header.Get(name)
		}
	}
	only := r.URL.Query().Get("path")
	mediaType, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if mediaType != "multipart/form-data" {
		file, err := writeFile(r.Context(), box, only, body, metadata)
		return []writtenFile{file}, err
	}
	for form := multipart.NewReader(body, parameters["boundary"]); ; {
		part, err := form.NextRawPart()
		switch {
		case err == io.EOF && written != nil: //nolint:errorlint // a form that is cut off gives an error that wraps it
			return written, nil
		case err != nil:
			return nil, invalid("the form has no field named file, or was cut off after %d files: %v", len(written), err)
		case part.FormName() != "file":
			continue
		case only != "" && written != nil:
			return nil, invalid("the address names one path, and only the first file was written; to write several, leave path out")
		}
		_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition")) // FileName would drop the directories
		file, err := writeFile(r.Context(), box, cmp.Or(only, formEscapes.Replace(disposition["filename"])), part, metadata)
		if err != nil {
			return nil, err
		}
		written = append(written, file)
	}
}

// formEscapes undoes what a form does to a file's name.
var formEscapes = strings.NewReplacer("%22", `"`, "%0A", "\n", "%0D", "\r")

func writeFile(ctx context.Context, box *sandbox, name string, content io.Reader, metadata map[string]string) (writtenFile, error) {
	if name == "" {
		return writtenFile{}, invalid("the file has no path; give one in the address, or as its name in the form")
	}
	args := wire.Write{Path: toolPath(name), Attributes: attributesFor(ctx, box, name, metadata)}
	upload := files.Call{Operation: files.Upload, Anywhere: true, Arguments: args, Send: content, Result: &wire.Sized{}}
	if answer := box.caller().Files(ctx, 0, args.Path, upload); answer.Error != nil {
		if strings.Contains(answer.Error.Message, syscall.EROFS.Error()) {
			return writtenFile{}, errorf(http.StatusForbidden, "%s is on the read-only system; write under %s or /tmp, or use an image as the template", absolute(name), home)
		}
		return writtenFile{}, answer.Error
	}
	return writtenFile{Name: path.Base(absolute(name)), Path: absolute(name), Type: "file", Metadata: metadata}, nil
}

// attributesFor returns a file's attributes with the metadata in place of its old one, or nil if they stay as they are.
func attributesFor(ctx context.Context, box *sandbox, name string, metadata map[string]string) map[string]string {
	old, _ := lookUp(ctx, box, name, true) // the upload reports what is wrong with the path
	attributes := map[string]string{}
	for attribute, value := range old.Attributes {
		if !strings.HasPrefix(attribute, attributePrefix) {
			attributes[attribute] = value
		}
	}
	for key, value := range metadata {
		attributes[attributePrefix+key] = value
	}
	if maps.Equal(attributes, old.Attributes) {
		return nil
	}
	return attributes
}
