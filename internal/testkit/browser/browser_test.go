package browser

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/treehaul/treehaul/internal/testkit"
)

func TestPageSeesClicksRequestsAndExceptions(t *testing.T) {
	dir := t.TempDir()
	testkit.Write(t, dir, testkit.Tree{"page.html": `<button onclick="this.textContent = 'after'; throw Error()">before</button>`})
	url := "file://" + filepath.Join(dir, "page.html")
	page := Open(t, url)
	page.Click("button")
	page.WaitFor("document.body.innerText == 'after'")
	if got := page.Texts("button"); !slices.Equal(got, []string{"after"}) {
		t.Errorf("texts = %q", got)
	}
	if got := page.Requests(); !slices.Equal(got, []string{url}) {
		t.Errorf("requests = %q", got)
	}
	page.mu.Lock()
	defer page.mu.Unlock()
	if len(page.exceptions) != 1 {
		t.Errorf("exceptions = %q", page.exceptions)
	}
	page.exceptions = nil
}
