package egress

import (
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"
)

// maxFilledBytes limits a request's headers once they have their secrets, which can be much longer than placeholders.
const maxFilledBytes = 256 << 10

var errHeadersTooLong = errors.New("with their secrets, the request's headers would be above 256 KiB; use fewer placeholders")

// connectionHeaders are about the connection. Errors quote them, and no server looks for a key in them.
var connectionHeaders = []string{"Connection", "Upgrade", "Te", "Trailer", "Transfer-Encoding", "Content-Length", "Expect", "Keep-Alive"}

// substitution puts the values of secrets into one request, and takes them out of its answer.
type substitution struct {
	secrets []Secret
	// used has the names of those that the request has.
	used []string
	// undo holds pairs: a text that was sent, and the one that it has replaced.
	undo []string
	size int
}

func (s *substitution) fillIn(header http.Header) (err error) {
	for name, values := range header {
		if slices.Contains(connectionHeaders, name) {
			continue
		}
		for i, value := range values {
			if name == "Authorization" {
				values[i], err = s.fillAuthorization(value)
			} else {
				values[i], err = s.fill(value)
			}
			if err != nil {
				return err
			}
		}
	}
	slices.Sort(s.used)
	for _, secret := range s.secrets { // a server can also return what an earlier request has sent
		if value, err := secret.Value(); err == nil {
			s.undo = append(s.undo, value, secret.Placeholder)
		}
	}
	return nil
}

func (s *substitution) fillAuthorization(value string) (string, error) {
	scheme, encoded, _ := strings.Cut(value, " ")
	encoded = strings.TrimSpace(encoded)
	credentials, err := base64.StdEncoding.DecodeString(encoded)
	if !strings.EqualFold(scheme, "Basic") || err != nil {
		return s.fill(value)
	}
	filled, err := s.fill(string(credentials))
	if filled == string(credentials) {
		return value, err
	}
	sent := base64.StdEncoding.EncodeToString([]byte(filled))
	s.undo = append(s.undo, sent, encoded)
	return scheme + " " + sent, err
}

func (s *substitution) fill(text string) (string, error) {
	for _, secret := range s.secrets {
		count := strings.Count(text, secret.Placeholder)
		if count == 0 {
			continue
		}
		value, err := secret.Value()
		if err != nil {
			return "", err
		}
		s.size += count * len(value)
		if s.size > maxFilledBytes {
			return "", errHeadersTooLong
		}
		text = strings.ReplaceAll(text, secret.Placeholder, value)
		if !slices.Contains(s.used, secret.Name) {
			s.used = append(s.used, secret.Name)
		}
	}
	return text, nil
}

func (s *substitution) hide(text string) string { return strings.NewReplacer(s.undo...).Replace(text) }

// hideIn is needed because many servers copy a request's header, such as X-Request-Id or Origin, into their answer.
func (s *substitution) hideIn(header http.Header) {
	replacer := strings.NewReplacer(s.undo...)
	for name, values := range header {
		if slices.Contains(connectionHeaders, name) {
			continue
		}
		for i, value := range values {
			values[i] = replacer.Replace(value)
		}
	}
}

// hidingWriter hides the secrets in the headers of an answer that comes before the final one, such as 103.
type hidingWriter struct {
	http.ResponseWriter
	secrets *substitution
}

func (w hidingWriter) WriteHeader(status int) {
	if status < http.StatusOK {
		w.secrets.hideIn(w.Header())
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w hidingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
