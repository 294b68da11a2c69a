//go:build linux

package ship_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

// Hosted registries trade the password for a token that lasts a few minutes.
func TestTokenThatExpiresDuringThePush(t *testing.T) {
	r := newRig(t)
	var generation atomic.Int32
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.registry.Host})
	gate := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.ContentLength > 1<<20 {
			generation.CompareAndSwap(0, 1)
		}
		token := fmt.Sprint("token-", generation.Load())
		switch _, password, _ := request.BasicAuth(); {
		case request.URL.Path == "/token" && password == service.RegistryPassword:
			fmt.Fprintf(w, `{"token":%q}`, token)
		case request.Header.Get("Authorization") == "Bearer "+token:
			forward.ServeHTTP(w, request)
		default:
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+request.Host+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer gate.Close()
	r.host = gate.Listener.Addr().String()
	r.writeBuild()
	r.fails(1, []string{"image", "build", r.ref("game:1")}, "denied access")
	r.useCredentialHelper()
	r.image("build", r.ref("game:1"), "--max-layers", "4")
	equal(t, "expiries", generation.Load(), 1)
	testkit.ExpectSame(t, r.Path("build"), r.unpack(r.registry.Host+"/game:1")+"/app", trees.Data)
}
