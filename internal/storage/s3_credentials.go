package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// credentialChain finds credentials in the order of the AWS tools. The library's
// own chain lacks assumed roles and passes over errors, so that a broken profile
// would end as an anonymous request. Calls come one at a time.
type credentialChain struct {
	region    string
	client    *http.Client
	held      credentials.Value
	renewAt   time.Time
	anonymous atomic.Bool
}

// credentialError hides its cause from errors.Is: a missing token file must not
// read as a missing object.
type credentialError struct{ cause error }

func (e credentialError) Error() string { return "no AWS credentials: " + withoutURL(e.cause).Error() }

func (c *credentialChain) IsExpired() bool { return time.Now().After(c.renewAt) }

func (c *credentialChain) Retrieve() (credentials.Value, error) {
	return c.RetrieveWithCredContext(nil)
}

func (c *credentialChain) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	const (
		timeLimit = time.Minute     // the AWS SDKs' limit for credential_process
		reread    = 5 * time.Minute // runs take days, and other tools renew the keys in the files
		tryAgain  = 10 * time.Second
	)
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()
	value, err := c.find(ctx)
	if err != nil {
		if time.Until(c.held.Expiration) > tryAgain {
			c.renewAt = time.Now().Add(tryAgain)
			return c.held, nil
		}
		if mayPass(err) {
			return value, passing{credentialError{err}}
		}
		return value, credentialError{err}
	}
	c.held, c.renewAt = value, time.Now().Add(reread)
	if !value.Expiration.IsZero() {
		c.renewAt = time.Now().Add(time.Until(value.Expiration) * 3 / 4)
	}
	c.anonymous.Store(value.SignerType.IsAnonymous())
	return value, nil
}

func (c *credentialChain) find(ctx context.Context) (credentials.Value, error) {
	if value, err := keysInEnvironment(); value.AccessKeyID != "" || err != nil {
		return value, err
	}
	if os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "" {
		return c.webIdentity(ctx, nil)
	}
	profiles, err := loadProfiles()
	if err != nil {
		return credentials.Value{}, err
	}
	if name := profileName(); name != "default" || profiles[name] != nil {
		if value, err := c.fromProfile(ctx, profiles, name); value.AccessKeyID != "" || err != nil {
			return value, err
		}
	}
	if os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") != "" || os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "" {
		return machineRole(ctx, "")
	}
	// Most machines are no EC2 instance, so silence is an error only on one that has answered before.
	if value, err := instanceRole(ctx); err == nil || !c.held.Expiration.IsZero() {
		return value, err
	}
	return credentials.Value{SignerType: credentials.SignatureAnonymous}, nil
}

func keysInEnvironment() (credentials.Value, error) {
	return keys(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN"))
}

func keys(id, secret, token string) (credentials.Value, error) {
	if (id == "") != (secret == "") {
		return credentials.Value{}, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set")
	}
	return credentials.Value{AccessKeyID: id, SecretAccessKey: secret, SessionToken: token, SignerType: credentials.SignatureV4}, nil
}

// fromProfile gives an empty value for a profile that holds only other settings.
func (c *credentialChain) fromProfile(ctx context.Context, profiles map[string]profile, name string) (value credentials.Value, err error) {
	p := profiles[name]
	switch {
	case p == nil:
		return value, fmt.Errorf("the AWS files have no profile %q, or source_profile leads in a circle; check AWS_PROFILE", name)
	case p["web_identity_token_file"] != "":
		value, err = c.webIdentity(ctx, p)
	case p["role_arn"] != "":
		delete(profiles, name) // a circle then ends at a missing profile
		if value, err = c.roleSource(ctx, profiles, name, p); err == nil {
			value, err = c.assumeRole(ctx, p, value)
		}
	case p["aws_access_key_id"] == "" && p["sso_role_name"] != "":
		value, err = (&credentials.FileAWSCredentials{Profile: name}).RetrieveWithCredContext(c.context(ctx))
	case p["aws_access_key_id"] == "" && p["credential_process"] != "":
		value, err = runCredentialProcess(ctx, p["credential_process"])
	default:
		value, err = p.keys()
	}
	if err != nil {
		return value, fmt.Errorf("profile %s: %w", name, err)
	}
	return value, nil
}

func (p profile) keys() (credentials.Value, error) {
	return keys(p["aws_access_key_id"], p["aws_secret_access_key"], p["aws_session_token"])
}

// roleSource returns the credentials with which a profile assumes its role.
func (c *credentialChain) roleSource(ctx context.Context, profiles map[string]profile, name string, p profile) (credentials.Value, error) {
	switch source := p["source_profile"]; {
	case p["mfa_serial"] != "":
		return credentials.Value{}, errors.New("a job cannot ask for an MFA code; use the output of: aws configure export-credentials --format env")
	case source == name:
		return p.keys()
	case source != "":
		return c.fromProfile(ctx, profiles, source)
	case p["credential_source"] == "Ec2InstanceMetadata":
		return instanceRole(ctx)
	case p["credential_source"] == "EcsContainer" && os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		return machineRole(ctx, "")
	default:
		return credentials.Value{}, errors.New("role_arn needs a source_profile, or a credential_source that is present here")
	}
}

func (c *credentialChain) assumeRole(ctx context.Context, p profile, source credentials.Value) (credentials.Value, error) {
	seconds, _ := strconv.Atoi(p["duration_seconds"]) // zero asks for the default
	role := credentials.STSAssumeRole{STSEndpoint: c.stsEndpoint(), Options: credentials.STSAssumeRoleOptions{
		AccessKey: source.AccessKeyID, SecretKey: source.SecretAccessKey, SessionToken: source.SessionToken,
		RoleARN: p["role_arn"], RoleSessionName: cmp.Or(p["role_session_name"], "img2dataset-go"),
		ExternalID: p["external_id"], DurationSeconds: seconds, Location: c.region,
	}}
	return role.RetrieveWithCredContext(c.context(ctx))
}

// webIdentity trades a token file for a role. The variables win over p.
func (c *credentialChain) webIdentity(ctx context.Context, p profile) (credentials.Value, error) {
	provider := credentials.IAM{Endpoint: c.stsEndpoint()}
	provider.EKSIdentity.TokenFile, provider.EKSIdentity.RoleARN = p["web_identity_token_file"], p["role_arn"]
	provider.EKSIdentity.RoleSessionName = p["role_session_name"]
	return provider.RetrieveWithCredContext(c.context(ctx))
}

func (c *credentialChain) stsEndpoint() string {
	regional := "https://sts." + c.region + ".amazonaws.com"
	if strings.HasPrefix(c.region, "cn-") {
		regional += ".cn"
	}
	return cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"), regional)
}

func (c *credentialChain) context(ctx context.Context) *credentials.CredContext {
	return &credentials.CredContext{Client: c.client, Context: ctx}
}

func instanceRole(ctx context.Context) (credentials.Value, error) {
	if strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true") {
		return credentials.Value{}, errors.New("AWS_EC2_METADATA_DISABLED forbids asking for the instance's role")
	}
	// The service answers in milliseconds, and users of public buckets elsewhere wait this out.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return machineRole(ctx, strings.TrimSuffix(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/"))
}

// machineRole asks the service of the container, if its variables are set, or
// else of the instance. Both are next door, so no proxy may see the request.
func machineRole(ctx context.Context, endpoint string) (credentials.Value, error) {
	direct := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	value, err := (&credentials.IAM{Endpoint: endpoint}).RetrieveWithCredContext(&credentials.CredContext{Client: direct, Context: ctx})
	if err != nil {
		return value, passing{err} // these services throttle
	}
	return value, nil
}

func runCredentialProcess(ctx context.Context, command string) (credentials.Value, error) {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.WaitDelay = time.Second // its children may hold the pipe open
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %.300s", err, strings.Join(strings.Fields(string(exit.Stderr)), " "))
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return credentials.Value{}, fmt.Errorf("credential_process failed: %w", err)
	}
	var value credentials.Value // its fields match those printed, as JSON ignores case
	if json.Unmarshal(out, &value) != nil || value.AccessKeyID == "" || value.SecretAccessKey == "" {
		return value, errors.New("credential_process printed no JSON with AccessKeyId and SecretAccessKey")
	}
	value.SignerType = credentials.SignatureV4
	return value, nil
}
