package bench

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"sandhub/server/hubtest"
)

// jupyter is a running jupyter-server, with Debian's ipykernel.
type jupyter struct {
	url string
	pid int
}

func startJupyter(b *testing.B) jupyter {
	program, err := exec.LookPath("jupyter-server")
	if err != nil {
		hubtest.Missing(b, "jupyter-server")
	}
	home := hubtest.Dir(b)
	url, pid := startServer(b, []string{"HOME=" + home, systemPath, "LANG=C.UTF-8"}, program, "--allow-root", "--ip=127.0.0.1", "--port=PORT",
		"--ServerApp.token=bench", "--ServerApp.root_dir="+home, "--ServerApp.iopub_msg_rate_limit=0", "--ServerApp.iopub_data_rate_limit=0")
	return jupyter{url, pid}
}

func (j jupyter) request(method, path string) (id string) {
	response := must((&http.Transport{DisableKeepAlives: true}).RoundTrip(must(http.NewRequest(method, j.url+path+"?token=bench", nil)))) //nolint:bodyclose // it is closed below
	defer response.Body.Close()
	var kernel struct{ ID string }
	_ = json.NewDecoder(response.Body).Decode(&kernel)
	return kernel.ID
}

type notebook struct {
	*client
	stop func()
}

func (j jupyter) kernel() notebook {
	path := "/api/kernels/" + j.request(http.MethodPost, "/api/kernels")
	c := dial(j.url+path+"/channels?token=bench&session_id=bench", true)
	return notebook{c, func() { c.close(); j.request(http.MethodDelete, path) }}
}

// run returns what a cell printed, once the kernel is idle again.
func (n notebook) run(code string) string {
	id := rand.Text()
	n.send(string(must(json.Marshal(map[string]any{
		"channel": "shell", "parent_header": struct{}{}, "metadata": struct{}{}, "content": map[string]any{"code": code, "silent": false},
		"header": map[string]string{"msg_id": id, "msg_type": "execute_request", "session": "bench", "username": "", "version": "5.3"},
	}))))
	var printed strings.Builder
	for {
		var message struct {
			Parent struct {
				ID string `json:"msg_id"`
			} `json:"parent_header"`
			Content struct {
				Text  string
				State string `json:"execution_state"`
			}
		}
		must(0, json.Unmarshal(n.read(), &message))
		if printed.WriteString(message.Content.Text); message.Parent.ID == id && message.Content.State == "idle" {
			return printed.String()
		}
	}
}
