package server

import (
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/gorilla/schema"

	"sandhub/session/wire"
)

// placeQuery is the query of a route that acts in a workspace.
type placeQuery struct {
	Workspace string `schema:"workspace"`
	Tree      string `schema:"tree"`
}

var queries = schema.NewDecoder()

// decodeQuery fills options from the query. known lists their names, for a client that has one wrong.
func decodeQuery(r *http.Request, options any, known string) error {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return wire.Invalid.Errorf("the query cannot be read; escape ; and %% in its values")
	}
	delete(values, "token")
	problems, failed := errors.AsType[schema.MultiError](queries.Decode(options, values))
	if !failed {
		return nil
	}
	name := slices.Min(slices.Collect(maps.Keys(problems)))
	if _, wrongType := errors.AsType[schema.ConversionError](problems[name]); wrongType {
		return wire.Invalid.Errorf("the query option %.100q must be a whole number", name)
	}
	return wire.Invalid.Errorf("no query option %.100q; there are token, %s", name, known)
}
