package kernel

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// queryLimit bounds a query, which may run the user's code to describe an object.
const queryLimit = 10 * time.Second

// Query is a question about a kernel's state, which leaves it unchanged.
type Query string

// The queries. The answers of the first three are the JSON of their tools.
const (
	Variables Query = "variables"
	Complete  Query = "complete"
	Inspect   Query = "inspect"
	// Unfinished answers true if the code needs more lines before it can run.
	Unfinished Query = "unfinished"
)

// Question is a query about code, at a cursor counted in characters.
type Question struct {
	Query  Query
	Code   string
	Cursor int
}

// Ask sends a question, and returns the answer.
func (k *Kernel) Ask(q Question) (json.RawMessage, error) {
	if q.Query == Variables && !slices.Contains(BuiltIn, k.language) {
		return nil, fmt.Errorf("a list of variables is %w, since Jupyter has no request for one; run a cell that prints them", ErrUnsupported)
	}
	x := k.beginExchange(Cell{Timeout: queryLimit})
	defer k.endExchange()
	k.driver.send(request{Op: string(q.Query), Code: q.Code, Cursor: q.Cursor})
	done, answered := k.awaitDone(context.Background(), x)
	if !answered {
		k.Kill()
		return nil, fmt.Errorf("%w, and its state is lost; the next cell starts a new one", ErrNoAnswer)
	}
	if done.Error != nil {
		return nil, fmt.Errorf("%w: %.100s: %.500s", ErrNoAnswer, done.Error.Name, done.Error.Message)
	}
	return done.Answer, nil
}
