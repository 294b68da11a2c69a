package proxy_test

import (
	"bytes"
	"context"
	"crypto/md5"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
	"github.com/treehaul/treehaul/internal/testkit/trees"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestSignedRequestsPassAndAreCounted(t *testing.T) {
	const key, content = "a b/+%ü//x", "hello"
	bucket := testkit.NewBucket(t, service.Versity)
	client := service.NewS3Client(bucket.Proxy.URL)
	for name, hook := range map[string]proxy.Hook{"plain": nil, "opaque": proxy.OpaqueETags} {
		bucket.Proxy.Reset()
		bucket.Proxy.SetHook(hook)
		put, err := client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket.Name, Key: aws.String(key), Body: strings.NewReader(content)})
		testkit.Must(t, err)
		if isMD5 := *put.ETag == fmt.Sprintf(`"%x"`, md5.Sum([]byte(content))); isMD5 != (hook == nil) {
			t.Errorf("%s: ETag %s", name, *put.ETag)
		}
		_, err = client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: &bucket.Name, Key: aws.String(key), IfMatch: put.ETag})
		testkit.Must(t, err)
		stats := bucket.Proxy.Stats()
		want := proxy.Record{Op: "PutObject", Key: key, Status: http.StatusOK, BodyUp: int64(len(content))}
		if stats.Requests != 2 || stats.ByOp["HeadObject"] != 1 || stats.Log[0] != want || stats.BytesUp < 500 {
			t.Errorf("%s: %+v", name, stats)
		}
	}
}

func echoProxy(t *testing.T, opts proxy.Options) *proxy.Proxy {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			_, _ = w.Write(body)
		}
	}))
	t.Cleanup(server.Close)
	return testkit.NewProxy(t, server.URL, opts)
}

func echo(ctx context.Context, p *proxy.Proxy, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, p.URL+"/bucket/key", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	return io.ReadAll(reply.Body)
}

func TestFaults(t *testing.T) {
	const at = 70_000
	body := trees.Bytes(1, 300_000)
	corrupted := bytes.Clone(body)
	corrupted[at] ^= 0xff
	for name, tc := range map[string]struct {
		fault proxy.Fault
		want  []byte // nil for an error
	}{
		"none":         {proxy.Fault{}, body},
		"corrupt up":   {proxy.Fault{Up: proxy.BodyFault{At: at, Action: proxy.Corrupt}}, corrupted},
		"corrupt down": {proxy.Fault{Down: proxy.BodyFault{At: at, Action: proxy.Corrupt}}, corrupted},
		"reset up":     {proxy.Fault{Up: proxy.BodyFault{At: at, Action: proxy.Reset}}, nil},
		"reset down":   {proxy.Fault{Down: proxy.BodyFault{At: at, Action: proxy.Reset}}, nil},
		"stall up":     {proxy.Fault{Up: proxy.BodyFault{At: at, Action: proxy.Stall}}, nil},
		"stall down":   {proxy.Fault{Down: proxy.BodyFault{At: at, Action: proxy.Stall}}, nil},
		"drop reply":   {proxy.Fault{DropReply: true}, nil},
		"status":       {proxy.Fault{Status: 503, Code: "SlowDown"}, []byte("<Error><Code>SlowDown</Code><Message>injected fault</Message></Error>")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := echoProxy(t, proxy.Options{})
			p.SetHook(func(*proxy.Request) proxy.Fault { return tc.fault })
			timeout := time.Minute
			if strings.HasPrefix(name, "stall") {
				timeout = 300 * time.Millisecond
			}
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			got, err := echo(ctx, p, body)
			if (err != nil) != (tc.want == nil) || err == nil && !bytes.Equal(got, tc.want) {
				t.Errorf("got %d bytes and %v", len(got), err)
			}
		})
	}
}

func TestConnectionsShareTheBandwidth(t *testing.T) {
	p := echoProxy(t, proxy.Options{BytesPerSecond: 4 << 20, Latency: 50 * time.Millisecond})
	start := time.Now()
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			if _, err := echo(t.Context(), p, make([]byte, 256<<10)); err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	if took := time.Since(start); took < 280*time.Millisecond {
		t.Errorf("1 MiB at 4 MiB/s with 50 ms of latency took %v", took)
	}
}
