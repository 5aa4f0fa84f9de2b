package e2b

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"connectrpc.com/connect"

	"sandhub/server/httpio"
	"sandhub/session/wire"
)

// keepAlivePeriod keeps a silent stream open through the timeouts of clients and proxies.
const keepAlivePeriod = 30 * time.Second

type empty struct{}

// jsonCodec lets plain structs be Connect's messages. The SDKs send no binary ones.
type jsonCodec struct{ name string }

func (c jsonCodec) Name() string { return c.name }

func (jsonCodec) Marshal(message any) ([]byte, error) { return json.Marshal(message) }

func (jsonCodec) Unmarshal(data []byte, message any) error {
	if excess := wire.CheckJSON(data); excess != nil {
		return excess
	}
	return json.Unmarshal(data, message)
}

var rpcOptions = connect.WithHandlerOptions(
	connect.WithCodec(jsonCodec{"json"}), connect.WithCodec(jsonCodec{"json; charset=utf-8"}),
	connect.WithReadMaxBytes(wire.MaxMessage), connect.WithCompressMinBytes(wire.MaxMessage),
)

type sandboxKey struct{}

func sandboxIn(ctx context.Context) *sandbox { return ctx.Value(sandboxKey{}).(*sandbox) }

func (a *Adapter) addProcedure(procedure string, handler http.Handler) {
	a.routes.Handle("POST "+procedure, a.inSandbox(hasAccessToken, func(w http.ResponseWriter, r *http.Request, box *sandbox) error {
		body, err := readBody(w, r)
		if err := cmp.Or(err, checkUser(r)); err != nil {
			_ = connect.NewErrorWriter(rpcOptions).Write(w, r, rpcError(err)) // a failure means that the client has gone
			return nil
		}
		r = r.WithContext(context.WithValue(r.Context(), sandboxKey{}, box))
		r.Body = io.NopCloser(bytes.NewReader(body))
		handler.ServeHTTP(&httpio.Writer{ResponseWriter: w}, r)
		return nil
	}))
}

func addUnary[Request, Response any](a *Adapter, procedure string, run func(context.Context, *sandbox, Request) (Response, error)) {
	a.addProcedure(procedure, connect.NewUnaryHandlerSimple(procedure, func(ctx context.Context, request *Request) (*Response, error) {
		response, err := run(ctx, sandboxIn(ctx), *request)
		if err != nil && a.isGone(sandboxIn(ctx)) {
			return nil, connect.NewError(connect.CodeUnavailable, errNoSandbox)
		}
		return &response, rpcError(err)
	}, rpcOptions))
}

func addStream[Request, Response any](a *Adapter, procedure string, run func(context.Context, *sandbox, Request, func(*Response) error) error) {
	a.addProcedure(procedure, connect.NewServerStreamHandlerSimple(procedure, func(ctx context.Context, request *Request, stream *connect.ServerStream[Response]) error {
		err := run(ctx, sandboxIn(ctx), *request, stream.Send)
		if err != nil && !errors.Is(ctx.Err(), context.DeadlineExceeded) {
			a.breakOffIfStopped(sandboxIn(ctx))
		}
		return rpcError(err)
	}, rpcOptions))
}

var rpcCodes = map[int]connect.Code{
	http.StatusBadRequest:            connect.CodeInvalidArgument,
	http.StatusRequestEntityTooLarge: connect.CodeInvalidArgument,
	http.StatusForbidden:             connect.CodePermissionDenied,
	http.StatusNotFound:              connect.CodeNotFound,
	http.StatusConflict:              connect.CodeFailedPrecondition,
	http.StatusTooManyRequests:       connect.CodeResourceExhausted,
	http.StatusServiceUnavailable:    connect.CodeUnavailable,
}

// rpcError leaves the end of a context to the library, which has codes for that.
func rpcError(err error) error {
	_, hasCode := errors.AsType[*connect.Error](err)
	if err == nil || hasCode || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return err
	}
	code, known := rpcCodes[asAPIError(err).Status]
	if !known {
		code = connect.CodeInternal
	}
	return connect.NewError(code, err)
}
