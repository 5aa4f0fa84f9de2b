package e2b

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	trafficTokenHeader = "E2B-Traffic-Access-Token"
	// workspaceDigits is the length of a workspace's id, without its prefix.
	workspaceDigits = 16
	workspacePrefix = "ws-"
	idDigits        = workspaceDigits + 32
)

func sign(key []byte, purpose, subject string, size int) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("e2b " + purpose + " " + subject))
	return hex.EncodeToString(mac.Sum(nil)[:size])
}

func sameSecret(given, want string) bool { return hmac.Equal([]byte(given), []byte(want)) }

// APIKey returns the key of a hub with this admin token. It works only on E2B's routes.
func APIKey(adminToken string) string { return "e2b_" + sign([]byte(adminToken), "key", "", 20) }

// idOf returns the id of a workspace's sandbox. It ends in a signature, since the host names of ports follow from it.
func (a *Adapter) idOf(workspaceID string) string {
	return strings.TrimPrefix(workspaceID, workspacePrefix) + sign(a.SigningKey(workspaceID), "id", workspaceID, 16)
}

// workspaceOf returns "" unless this hub has given out the id.
func (a *Adapter) workspaceOf(id string) string {
	workspaceID := workspacePrefix + id[:min(len(id), workspaceDigits)]
	if !sameSecret(id, a.idOf(workspaceID)) {
		return ""
	}
	return workspaceID
}

func (a *Adapter) refuse(w http.ResponseWriter, message string) {
	a.Refused("token")
	fail(w, errorf(http.StatusUnauthorized, "%s", message))
}

func (a *Adapter) withAPIKey(handler controlHandler) http.HandlerFunc {
	key := APIKey(a.AdminToken)
	return func(w http.ResponseWriter, r *http.Request) {
		if a.AdminToken == "" || !sameSecret(r.Header.Get("X-API-Key"), key) {
			a.refuse(w, `the API key is missing or wrong; get this hub's with: eval "$(sandhub e2b env)"`)
		} else if err := handler(w, r); err != nil {
			fail(w, err)
		}
	}
}

func hasAccessToken(r *http.Request, box *sandbox) bool {
	return sameSecret(r.Header.Get("X-Access-Token"), box.accessToken)
}

// hasTrafficToken is for the routes to which the SDKs send no access token. None of them runs code.
func hasTrafficToken(r *http.Request, box *sandbox) bool {
	return sameSecret(r.Header.Get(trafficTokenHeader), box.trafficToken) || hasAccessToken(r, box)
}

// inSandbox finds the sandbox that a request's header names.
func (a *Adapter) inSandbox(allowed func(*http.Request, *sandbox) bool, handler sandboxHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get("E2b-Sandbox-Id")
		if a.workspaceOf(id) == "" {
			a.refuse(w, "the header E2b-Sandbox-Id is missing, or names no sandbox of this hub; use a current version of E2B's SDK")
			return
		}
		err := a.atSandbox(w, r, id, errGone(id), func(box *sandbox) error {
			if allowed(r, box) {
				a.serveIn(w, r, box, handler)
			} else {
				a.refuse(w, "the sandbox's access token is missing or wrong; get it with Sandbox.connect")
			}
			return nil
		})
		if err != nil {
			fail(w, err)
		}
	}
}

// serveIn runs a handler whose request has been allowed. It ends when the sandbox is killed.
func (a *Adapter) serveIn(w http.ResponseWriter, r *http.Request, box *sandbox, handler sandboxHandler) {
	if err := a.ensureRunning(r.Context(), box); err != nil {
		fail(w, err)
		return
	}
	defer a.keepPaused(box)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(box.life, cancel)()
	err := handler(w, r.WithContext(ctx), box)
	if err != nil && a.isGone(box) {
		err = errGone(box.id)
	}
	if err != nil {
		fail(w, err)
	}
}

// checkUser accepts E2B's two users, who can both do anything there, since one has sudo.
func checkUser(r *http.Request) error {
	name, _, _ := r.BasicAuth()
	for _, given := range []string{name, r.URL.Query().Get("username")} {
		if given != "" && given != userName && given != "root" {
			return invalid("a sandbox has only one user, so nothing can run as %.40q; leave user out", given)
		}
	}
	return nil
}

// signedOr lets a transfer have a signed address in place of a token.
func (a *Adapter) signedOr(operation string, handler sandboxHandler) http.HandlerFunc {
	withToken := a.inSandbox(hasAccessToken, handler)
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if !query.Has("signature") {
			withToken(w, r)
			return
		}
		w.Header().Set("Access-Control-Allow-Origin", "*") // the address alone is the right, so any page may use it
		expiry := query.Get("signature_expiration")
		if seconds, err := strconv.ParseInt(expiry, 10, 64); expiry != "" && (err != nil || seconds < time.Now().Unix()) {
			a.refuse(w, "signature is already expired")
			return
		}
		signed := signedAddress{Path: query.Get("path"), Operation: operation, User: query.Get("username"), Expiry: expiry, Signature: query.Get("signature")}
		id := a.signerOf(signed)
		if id == "" {
			id = cmp.Or(askOthers[string](r.Context(), a, question{Signed: &signed})...)
		}
		if id == "" {
			a.refuse(w, "the signature is wrong, or its sandbox has been killed")
			return
		}
		err := a.atSandbox(w, r, id, errGone(id), func(box *sandbox) error {
			a.serveIn(w, r, box, handler)
			return nil
		})
		if err != nil {
			fail(w, err)
		}
	}
}

// signedAddress is what a signature covers. It does not name its sandbox.
type signedAddress struct{ Path, Operation, User, Expiry, Signature string }

// signerOf returns the id of this hub's sandbox that has signed an address, or "".
func (a *Adapter) signerOf(signed signedAddress) string {
	for _, box := range a.all() {
		if sameSecret(signed.Signature, signatureOf(signed.Path, signed.Operation, signed.User, box.accessToken, signed.Expiry)) {
			return box.id
		}
	}
	return ""
}

func signatureOf(path, operation, user, token, expiry string) string {
	parts := []string{path, operation, user, token}
	if expiry != "" {
		parts = append(parts, expiry)
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, ":")))
	return "v1_" + base64.RawStdEncoding.EncodeToString(sum[:])
}
