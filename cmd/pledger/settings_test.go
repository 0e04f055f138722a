package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/settings.md")

func TestTheSettingsPageListsEveryFlagOfServe(t *testing.T) {
	const path, heading = "../../docs/settings.md", "\n## Flags of `serve`\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(page), heading)
	want := introduction + heading
	for _, command := range newParser().Model.Children {
		if command.Name != "serve" {
			continue
		}
		group := ""
		for _, f := range command.Flags {
			title := "Roles"
			if f.Group != nil {
				title = f.Group.Title
			}
			if f.Hidden {
				continue
			} else if title != group {
				group, want = title, want+"\n### "+title+"\n\n| Flag | Default | Meaning |\n|---|---|---|\n"
			}
			if f.Envs[0] != "PLEDGER_"+strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_")) {
				t.Errorf("--%s is %s in the environment", f.Name, f.Envs[0])
			}
			want += strings.Replace(fmt.Sprintf("| `--%s` | `%s` | %s |\n", f.Name, f.Default, f.Help), " `` ", " ", 1)
		}
	}
	if *update {
		err = os.WriteFile(path, []byte(want), 0o644)
	} else if string(page) != want {
		t.Error("docs/settings.md is out of date; run: go test ./cmd/pledger -run SettingsPage -update")
	}
	if err != nil {
		t.Fatal(err)
	}
}
