// Package mcp serves what package model presents to a client of the Model Context Protocol.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"sandhub/session/model"
	"sandhub/session/wire"
)

const (
	firstProgress = time.Second
	progressEvery = 5 * time.Second
	rewatchAfter  = 2 * time.Second
)

const instructions = "These tools work in a sandbox: a confined Linux workspace whose files, processes and interpreters last between calls. " +
	"Paths are relative to its working directory. Use exec for commands, with detach for servers and also keep_awake for long work, " +
	"and kernel_run for code whose variables should stay. Long output is cut, and the answer says how to read the rest."

// View is what one client sees of a hub.
type View model.View

// Serve speaks MCP over a pair of streams, until the input or ctx ends. It then cancels the running calls.
func (v View) Serve(ctx context.Context, in io.ReadCloser, out io.WriteCloser) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	server := v.server(ctx)
	watcher.Go(func() { v.watchSkills(ctx, func() { notifyToolsChanged(server) }) })
	err := server.Run(ctx, &sdk.IOTransport{Reader: in, Writer: out, MaxLineLength: wire.MaxMessage})
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// server returns an MCP server whose calls are cancelled when serverCtx ends.
func (v View) server(serverCtx context.Context) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "sandhub", Version: wire.Version()}, &sdk.ServerOptions{
		Instructions: instructions,
		Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}},
	})
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(request context.Context, method string, req sdk.Request) (sdk.Result, error) {
			ctx, cancel := context.WithCancel(serverCtx)
			defer cancel()
			defer context.AfterFunc(request, cancel)()
			switch req := req.(type) {
			case *sdk.ListToolsRequest:
				return v.list(ctx)
			case *sdk.CallToolRequest:
				defer reportProgress(request, req)()
				return v.call(ctx, req.Params.Name, req.Params.Arguments)
			}
			return next(request, method, req)
		}
	})
	return server
}

// notifyToolsChanged tells clients that the tools have changed. The SDK notifies them only when its own list
// changes, so this adds a dummy tool to that list. Clients never see the list.
func notifyToolsChanged(server *sdk.Server) {
	server.AddTool(&sdk.Tool{Name: "changed", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
}

// watchSkills calls changed whenever the skills may have changed, until ctx ends.
func (v View) watchSkills(ctx context.Context, changed func()) {
	for ctx.Err() == nil {
		_, _ = v.Hub(ctx, "events", nil, func(event wire.Event) { // the next call reports a hub that is gone
			if activity, ok := event.(wire.Activity); ok && (activity.Kind == "skill" || activity.Missed > 0) {
				changed()
			}
		})
		select {
		case <-time.After(rewatchAfter):
		case <-ctx.Done():
		}
	}
}

func (v View) list(ctx context.Context) (sdk.Result, error) {
	tools, err := model.View(v).Tools(ctx)
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: err.Error()}
	}
	list := &sdk.ListToolsResult{Tools: []*sdk.Tool{}, Cacheable: sdk.Cacheable{CacheScope: "private"}}
	for _, tool := range tools {
		list.Tools = append(list.Tools, &sdk.Tool{
			Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: tool.ReadOnly},
		})
	}
	return list, nil
}

func (v View) call(ctx context.Context, name string, given json.RawMessage) (sdk.Result, error) {
	answer, err := model.View(v).Call(ctx, name, given)
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
	}
	result := &sdk.CallToolResult{IsError: answer.IsError, Content: []sdk.Content{&sdk.TextContent{Text: answer.Text}}}
	for _, image := range answer.Images {
		result.Content = append(result.Content, &sdk.ImageContent{MIMEType: image.MediaType, Data: image.Data})
	}
	if answer.Structured != nil {
		result.StructuredContent = answer.Structured
	}
	return result, nil
}

// reportProgress sends progress notifications until stop is called, so that a client does not time out
// on a long call.
func reportProgress(ctx context.Context, req *sdk.CallToolRequest) (stop func()) {
	token := req.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	var reporter sync.WaitGroup
	began := time.Now()
	done := make(chan struct{})
	reporter.Go(func() {
		for pause := firstProgress; ; pause = progressEvery {
			select {
			case <-time.After(pause):
			case <-done:
				return
			}
			elapsed := time.Since(began).Round(time.Second)
			_ = req.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ // a client that has left ends the call
				ProgressToken: token, Progress: elapsed.Seconds(), Message: fmt.Sprintf("%s has run for %v", req.Params.Name, elapsed),
			})
		}
	})
	return func() {
		close(done)
		reporter.Wait()
	}
}
