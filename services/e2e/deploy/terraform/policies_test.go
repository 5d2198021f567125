package terraform

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kurz-links/kurz/services/e2e/internal/iam"
	"github.com/kurz-links/kurz/services/e2e/internal/rigtest"
)

var roles = []string{"redirect", "create", "analytics", "provision", "restore"}

// permission is an action on an ARN, which may end with a star.
type permission struct{ action, arn string }

// plannedPermissions returns what the module allows a role in a region.
func plannedPermissions(t *testing.T, s state, name, role, region string) (all []permission) {
	t.Helper()
	type policy struct{ Name, Role, Policy string }
	for _, p := range slices.Concat(resources[policy](t, s, "aws_iam_role_policy"), resources[policy](t, s, "aws_iam_policy")) {
		if want := name + "-" + role + "-" + region; p.Role != want && p.Name != want {
			continue
		}
		var document struct {
			Statement []struct {
				Effect           string
				Action, Resource []string
			}
		}
		rigtest.Check(t, json.Unmarshal([]byte(p.Policy), &document))
		for _, statement := range document.Statement {
			if statement.Effect != "Allow" || len(statement.Resource) == 0 {
				t.Errorf("%s has the statement %+v", p.Name, statement)
			}
			for _, action := range statement.Action {
				for _, arn := range statement.Resource {
					all = append(all, permission{action, arn})
				}
			}
		}
	}
	return all
}

// arnOf returns the ARN of a policy's resource.
func arnOf(name, region, resource string) string {
	bucket := fmt.Sprintf("arn:aws:s3:::%s-archive-%s-%s", name, accountID, region)
	switch resource {
	case "clicks":
		return fmt.Sprintf("arn:aws:kinesis:%s:%s:stream/%s-clicks", region, accountID, name)
	case "archive":
		return bucket
	case "archive/objects":
		return bucket + "/clicks/*"
	case "distribution":
		return fmt.Sprintf("arn:aws:cloudfront::%s:distribution/EMOCK", accountID)
	case "links/stream":
		resource += "/*"
	}
	return fmt.Sprintf("arn:aws:dynamodb:%s:%s:table/%s-%s", region, accountID, name, resource)
}

func load(t *testing.T, role string) iam.Policy {
	t.Helper()
	p, err := iam.Load(inCheckout(t), role)
	rigtest.Check(t, err)
	return p
}

// The files are what the rig enforces on every split deployment.
func TestRolesGetThePolicyFilesAndNoMore(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		run, name  string
		home       []string
		cloudFront bool
	}{{"strong", "kurz", nil, false}, {"eventual", eventualName, []string{eventualHome}, true}} {
		s, filed, planned := mockPlan(t, c.run), facts{}, facts{}
		for _, role := range roles {
			for _, region := range regions {
				note := func(f facts, p permission) {
					f[fmt.Sprintf("%s in %s: %s on %s", role, region, p.action, p.arn)] = true
				}
				for _, p := range plannedPermissions(t, s, c.name, role, region) {
					note(planned, p)
				}
				reach := map[string][]string{"own": {region}, "own+home": append([]string{region}, c.home...), "all": regions}
				for _, g := range load(t, role).Grants {
					if g.Resource == "distribution" && !c.cloudFront {
						continue
					}
					for _, there := range reach[g.Regions] {
						for _, action := range g.Actions {
							note(filed, permission{action, arnOf(c.name, there, g.Resource)})
						}
					}
				}
			}
		}
		agree(t, iam.Folder, filed, "the "+c.run+" module", planned)
	}
}

// actionsInSource returns the IAM action of each SDK operation whose input the product's code names.
func actionsInSource(t *testing.T) facts {
	const sdk = `"github.com/aws/aws-sdk-go-v2/service/`
	otherName := strings.NewReplacer(
		"dynamodbstreams:", "dynamodb:", "s3:ListObjectsV2", "s3:ListBucket", "s3:ListObjectVersions", "s3:ListBucketVersions",
		"s3:DeleteObjects", "s3:DeleteObject",
	)
	found := facts{}
	rigtest.Check(t, filepath.WalkDir(inCheckout(t, "services"), func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "e2e" || entry.Name() == "standin":
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		services := map[string]string{}
		for _, imported := range file.Imports {
			if service, ok := strings.CutPrefix(imported.Path.Value, sdk); ok && path.Dir(service) == "." {
				service = strings.TrimSuffix(service, `"`)
				if services[service] = service; imported.Name != nil {
					services[imported.Name.Name] = service
				}
			}
		}
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				operation, isInput := strings.CutSuffix(selector.Sel.Name, "Input")
				if from, ok := selector.X.(*ast.Ident); ok && isInput && services[from.Name] != "" {
					found[otherName.Replace(services[from.Name]+":"+operation)] = true
				}
			}
		}
		return nil
	}))
	return found
}

// This finds a new kind of call that no test reaches. It can't tell which service makes it.
func TestEveryOperationInTheSourceIsInAPolicy(t *testing.T) {
	t.Parallel()
	known := facts{
		// Under the module, provision must not make a table or a stream that would lack its protection.
		"dynamodb:CreateTable": true, "kinesis:CreateStream": true,
		// Only asked of a stand-in, which has an endpoint of its own.
		"dynamodb:ListStreams": true,
	}
	for _, role := range roles {
		for _, a := range load(t, role).Allowed() {
			known[a.Action] = true
		}
	}
	inSource := actionsInSource(t)
	// Deleting a version is a DeleteObject call that names one.
	inSource["s3:DeleteObjectVersion"] = inSource["s3:DeleteObject"]
	agree(t, "the source", inSource, iam.Folder, known)
}
