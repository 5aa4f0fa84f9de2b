// A class for each error code. A command that fails is a result, not an error.
import type * as wire from "./wire.js";

/** Any failure of a call. Its message says what went wrong, and how to fix it. */
export class SandhubError extends Error {
  override name = "SandhubError";
  code = "internal";
  details?: Record<string, unknown>;
}

/** An argument is wrong, or out of its range. */
export class InvalidError extends SandhubError {
  override name = "InvalidError";
  override code = "invalid";
}

/** The hub has no such tool, and the workspace no such skill. */
export class UnknownToolError extends SandhubError {
  override name = "UnknownToolError";
  override code = "unknown_tool";
}

/** There is no such workspace, file, process or snapshot. */
export class NotFoundError extends SandhubError {
  override name = "NotFoundError";
  override code = "not_found";
}

/** A path leads outside the working directory. */
export class OutsideWorkspaceError extends SandhubError {
  override name = "OutsideWorkspaceError";
  override code = "outside_workspace";
}

/** The present state does not allow it. */
export class ConflictError extends SandhubError {
  override name = "ConflictError";
  override code = "conflict";
}

/** The operator's policy does not allow it. */
export class RefusedError extends SandhubError {
  override name = "RefusedError";
  override code = "refused";
}

/** The token is missing, wrong, expired or revoked. */
export class UnauthorizedError extends SandhubError {
  override name = "UnauthorizedError";
  override code = "unauthorized";
}

/** The token or a file's mode does not allow it. */
export class ForbiddenError extends SandhubError {
  override name = "ForbiddenError";
  override code = "forbidden";
}

/** It is past a limit. */
export class LimitError extends SandhubError {
  override name = "LimitError";
  override code = "limit";
}

/** The call was cancelled on the hub, or its client was closed. */
export class CancelledError extends SandhubError {
  override name = "CancelledError";
  override code = "cancelled";
}

/** The interpreter did not start. */
export class KernelNotReadyError extends SandhubError {
  override name = "KernelNotReadyError";
  override code = "kernel_not_ready";
}

/** The sandbox ended, or the hub is stopping. */
export class UnavailableError extends SandhubError {
  override name = "UnavailableError";
  override code = "unavailable";
}

/** The hub does not answer. The call may have run. */
export class UnreachableError extends SandhubError {
  override name = "UnreachableError";
  override code = "unreachable";
}

/** A process has ended, or the time is over, before what was waited for. */
export class NotReadyError extends SandhubError {
  override name = "NotReadyError";
  override code = "not_ready";
}

const byCode = new Map<string, typeof SandhubError>([
  ["invalid", InvalidError],
  ["unknown_tool", UnknownToolError],
  ["not_found", NotFoundError],
  ["outside_workspace", OutsideWorkspaceError],
  ["conflict", ConflictError],
  ["refused", RefusedError],
  ["unauthorized", UnauthorizedError],
  ["forbidden", ForbiddenError],
  ["limit", LimitError],
  ["cancelled", CancelledError],
  ["kernel_not_ready", KernelNotReadyError],
  ["unavailable", UnavailableError],
]);

/** Returns the exception for an error of the protocol. */
export function errorFrom({ code, message, details }: wire.Error): SandhubError {
  return Object.assign(new (byCode.get(code) ?? SandhubError)(message), { code, details });
}

/** Returns the error in the body of an HTTP response, which may come from a proxy and not from the hub. */
export function errorInBody(status: number, body: string): SandhubError {
  try {
    return errorFrom((JSON.parse(body) as { error: wire.Error }).error);
  } catch {
    return new UnreachableError(`something other than the hub has answered, with the status ${status}`);
  }
}
