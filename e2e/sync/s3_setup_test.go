package sync_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
	"github.com/treehaul/treehaul/internal/testkit/proxy"
	"github.com/treehaul/treehaul/internal/testkit/service"
)

func (r *rig) unsetEnv(names ...string) {
	r.Env = slices.DeleteFunc(r.Env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(names, name)
	})
}

func TestAWrongSettingGivesOneLineWithCauseAndFix(t *testing.T) {
	t.Parallel()
	const wrongSecret = "not-the-secret-0123"
	setEnv := func(variable string) func(*rig) { return func(r *rig) { r.Env = append(r.Env, variable) } }
	for name, c := range map[string]struct {
		spoil func(*rig)
		says  []string
	}{
		"access key": {setEnv("AWS_ACCESS_KEY_ID=stranger"), []string{"AWS_ACCESS_KEY_ID"}},
		"secret":     {setEnv("AWS_SECRET_ACCESS_KEY=" + wrongSecret), []string{"AWS_SECRET_ACCESS_KEY"}},
		"no account": {func(r *rig) { r.unsetEnv("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY") }, []string{"credentials", "AWS_"}},
		"region":     {setEnv("AWS_REGION=eu-west-3"), []string{"region", service.Region}},
		"bucket":     {func(r *rig) { r.bucket.Name = "no-such-bucket" }, []string{"no-such-bucket", "create"}},
		"endpoint":   {func(r *rig) { r.Env = append(r.Env, "AWS_ENDPOINT_URL=http://"+testkit.UnusedAddr(r.t)) }, []string{"127.0.0.1", "endpoint"}},
		"not S3": {func(r *rig) {
			site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, "<html><body>Welcome</body></html>")
			}))
			r.t.Cleanup(site.Close)
			r.Env = append(r.Env, "AWS_ENDPOINT_URL="+site.URL)
		}, []string{"endpoint"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := upload.open(t)
			r.writeSample()
			intact := unchanged(t, r.src)
			c.spoil(r)
			for _, args := range [][]string{{"src", r.dst.arg()}, {"--delete", "--force", r.dst.arg(), "src"}} {
				result := r.Run(append([]string{"sync"}, args...)...).Expect(1)
				expectStderr(t, result, c.says...)
				if strings.Count(result.Stderr, "\n") != 1 {
					t.Errorf("want one line from %v", result)
				}
				if output := result.Stdout + result.Stderr; strings.Contains(output, wrongSecret) || strings.Contains(output, service.SecretKey) {
					t.Errorf("a secret was printed by %v", result)
				}
			}
			if w := r.wire(); w.Requests > 10 {
				t.Errorf("it kept trying: %v", w.ByOp)
			}
			intact()
		})
	}
}

func TestCredentialsThatExpireStopTheRunAtOnce(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	for i := range uint64(100) {
		r.writeRandom(fmt.Sprint(i), i, 10)
	}
	r.hook(sparingOwn(always(proxy.Fault{Status: http.StatusBadRequest, Code: "ExpiredToken"}, "PutObject")))
	result := r.try("--workers", "4").Expect(1)
	expectStderr(t, result, "expired")
	if w := r.wire(); w.Requests > 30 || strings.Count(result.Stderr, "\n") != 1 {
		t.Errorf("want a prompt stop and one line, got %v and %v", w.ByOp, result)
	}
}

func TestEndpointFlagBeatsTheVariable(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.write(tree{"file": "x"})
	r.Env = append(r.Env, "AWS_ENDPOINT_URL=http://"+testkit.UnusedAddr(r.t))
	r.sync("--endpoint-url", r.bucket.Proxy.URL)
	r.expectMirrored()
}

func TestAProfileSuppliesTheSettings(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.write(tree{"file": "x"})
	profile := fmt.Sprintf("[profile studio]\nregion = %s\naws_access_key_id = %s\naws_secret_access_key = %s\n",
		service.Region, service.AccessKey, service.SecretKey)
	r.must(os.WriteFile(r.Path("config"), []byte(profile), 0o600))
	r.unsetEnv("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION")
	r.Env = append(r.Env, "AWS_CONFIG_FILE="+r.Path("config"), "AWS_PROFILE=studio")
	r.sync()
	r.expectMirrored()
}

func TestSenselessBucketArgumentsAreRefused(t *testing.T) {
	t.Parallel()
	r := upload.open(t)
	r.write(tree{"file": "x"})
	for _, args := range [][]string{
		{"src", "s3://"},
		{"src", "s3:///prefix"},
		{r.bucket.URL("a"), r.bucket.URL("b")},
		{"--backup-dir", "local", "src", r.dst.arg()},
		{"--reuse", "local", "src", r.dst.arg()},
	} {
		r.Run(append([]string{"sync"}, args...)...).Expect(2)
	}
	r.wire().expectOnlyReads()
}
