package server

import (
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/labstack/echo/v4"

	"sandhub/session/call"
	"sandhub/session/wire"
)

type object = map[string]any

// describeRoutes serves an OpenAPI document. It has nothing about this hub's workspaces, so it needs no token.
func (s *server) describeRoutes(c echo.Context) error {
	paths := object{
		"/healthz":         object{"get": object{"operationId": "health", "summary": "Says that the hub is alive.", "security": []any{}, "responses": object{"200": content("ok", "text/plain", textSchema)}}},
		"/metrics":         object{"get": operation("metrics", "Gives metrics for Prometheus. It needs the admin token.", nil, content("the metrics", "text/plain", textSchema))},
		"/v1/openapi.json": object{"get": object{"operationId": "openapi", "summary": "Gives this document.", "security": []any{}, "responses": object{"200": jsonContent("this document", object{"type": "object"})}}},
		"/v1/tools":        object{"get": operation("list_tools", "Lists the tools that the token may call, with the workspace's skills.", placeParameters, jsonContent("the tools", resultSchema[wire.Tools]()))},
		"/v1/workspaces/{workspace}/files/{path}": fileOperations(),
	}
	for _, tool := range s.router.Tools {
		if tool.Has(call.Live) {
			continue
		}
		key := parameter("header", "Idempotency-Key", "makes the call run at most once", textSchema)
		post := operation(tool.Name, tool.Description, append([]object{key}, placeParameters...), answerOf(tool.Output()))
		post["requestBody"] = object{"required": true, "content": object{echo.MIMEApplicationJSON: object{"schema": tool.Input()}}}
		paths["/v1/tools/"+tool.Name] = object{"post": post}
	}
	document, err := json.Marshal(object{
		"openapi":  "3.1.0",
		"info":     object{"title": "sandhub", "version": wire.Version(), "description": "The HTTP routes of a hub. Tools that send events need its WebSocket, at /v1/ws."},
		"servers":  []object{{"url": ".."}},
		"security": []object{{"token": []any{}}},
		"paths":    paths,
		"components": object{
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
			"responses":       object{"error": jsonContent("a refusal or a failure", wrapped("error", resultSchema[wire.Error]()))},
		},
	})
	if err != nil {
		return err
	}
	return writeJSON(c, http.StatusOK, document)
}

var (
	textSchema      = object{"type": "string"}
	bytesSchema     = object{"type": "string", "format": "binary"}
	treeParameter   = parameter("query", "tree", "a tree of the workspace; by default main", textSchema)
	placeParameters = []object{parameter("query", "workspace", "a workspace's id or name; by default the token's own, or default", textSchema), treeParameter}
)

func fileOperations() object {
	archive := func(formats ...string) object {
		return parameter("query", "archive", "transfer what a directory holds, in this format", object{"type": "string", "enum": formats})
	}
	download := operation("download", "Downloads a file, a range of it, or a directory.", []object{
		archive(tarFormat, gzipFormat, zipFormat),
		parameter("header", "Range", "the bytes of a file to send", textSchema),
		parameter("header", "If-Range", "the ETag of an earlier answer; if the file has changed since, all of it is sent", textSchema),
	}, content("the content", echo.MIMEOctetStream, bytesSchema))
	download["responses"].(object)["206"] = content("the range", echo.MIMEOctetStream, bytesSchema)
	upload := operation("upload", "Replaces a file, or adds an archive's content to a directory: all of it, or nothing.", []object{
		archive(tarFormat, gzipFormat),
		parameter("query", "sha256", "write only if the file still has this hash; with none, only if it does not exist", textSchema),
		parameter("query", "mode", "the file's permissions in octal, such as 755", textSchema),
	}, answerOf(object{"anyOf": []any{resultSchema[wire.Sized](), resultSchema[wire.Unpacked]()}}))
	upload["requestBody"] = object{"required": true, "content": object{echo.MIMEOctetStream: object{"schema": bytesSchema}}}
	return object{"get": download, "put": upload, "parameters": []object{
		parameter("path", "workspace", "a workspace's id or name", textSchema),
		parameter("path", "path", "a path in the tree; its slashes may be escaped", textSchema),
		treeParameter,
		parameter("query", "anywhere", "also allow a path outside the working directory", object{"type": "boolean"}),
	}}
}

func resultSchema[R any]() any { return call.ResultSchemaOf(reflect.TypeFor[R]()) }

func operation(id, summary string, parameters []object, success object) object {
	responses := object{"200": success, "default": object{"$ref": "#/components/responses/error"}}
	return object{"operationId": id, "summary": summary, "parameters": append([]object{}, parameters...), "responses": responses}
}

func parameter(in, name, description string, schema object) object {
	return object{"in": in, "name": name, "description": description, "required": in == "path", "schema": schema}
}

func content(description, mediaType string, schema any) object {
	return object{"description": description, "content": object{mediaType: object{"schema": schema}}}
}

func jsonContent(description string, schema any) object {
	return content(description, echo.MIMEApplicationJSON, schema)
}

func answerOf(result any) object { return jsonContent("the result", wrapped("result", result)) }

func wrapped(name string, schema any) object {
	return object{"type": "object", "required": []string{name}, "properties": object{name: schema}}
}
