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
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	awscredentials "github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// credentialChain gives the S3 client what the AWS SDK finds, and decides when
// to look again. Calls come one at a time.
type credentialChain struct {
	region    string
	held      credentials.Value
	renewAt   time.Time
	anonymous atomic.Bool
}

// credentialError hides its cause from errors.Is: a missing token file must not
// read as a missing object.
type credentialError struct{ cause error }

func (e credentialError) Error() string { return "no AWS credentials: " + explainAWS(e.cause) }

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
		if isTransient(err) || retry.NewStandard().IsErrorRetryable(err) {
			return value, transientError{credentialError{err}}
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

// find loads the settings afresh, so that keys renewed in the files are seen.
func (c *credentialChain) find(ctx context.Context) (credentials.Value, error) {
	// The SDK would pass over half a pair, and go on to other keys or none.
	if (os.Getenv("AWS_ACCESS_KEY_ID") == "") != (os.Getenv("AWS_SECRET_ACCESS_KEY") == "") {
		return credentials.Value{}, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set")
	}
	provider, err := awsProvider(ctx, c.region)
	if err != nil {
		return credentials.Value{}, err
	}
	if aws.IsCredentialsProvider(provider, (*processcreds.Provider)(nil)) {
		return runCredentialProcess(ctx, awsProfile(ctx).CredentialProcess)
	}
	return c.retrieve(ctx, provider)
}

func (c *credentialChain) retrieve(ctx context.Context, provider aws.CredentialsProvider) (credentials.Value, error) {
	ofInstance := aws.IsCredentialsProvider(provider, (*ec2rolecreds.Provider)(nil))
	ofContainer := aws.IsCredentialsProvider(provider, (*endpointcreds.Provider)(nil))
	if ofInstance {
		// The service answers in milliseconds, and users of public buckets elsewhere wait this out.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
	}
	found, err := provider.Retrieve(ctx)
	switch {
	case err == nil:
	case ofInstance && c.held.Expiration.IsZero():
		// This is the chain's last resort. Most machines are no EC2 instance, so silence
		// is an error only on one that has answered before.
		return credentials.Value{SignerType: credentials.SignatureAnonymous}, nil
	case ofInstance || ofContainer:
		err = transientError{err} // these services throttle
	}
	return credentials.Value{
		AccessKeyID: found.AccessKeyID, SecretAccessKey: found.SecretAccessKey, SessionToken: found.SessionToken,
		Expiration: found.Expires, SignerType: credentials.SignatureV4,
	}, err
}

// awsProfile returns the settings of the profile in use. One that cannot be
// read has none; awsProvider says why, if its credentials are needed.
func awsProfile(ctx context.Context) config.SharedConfig {
	profile, _ := config.LoadSharedConfigProfile(ctx, awsProfileName(), func(o *config.LoadSharedConfigOptions) {
		o.ConfigFiles = []string{awsConfigFile()}
		o.CredentialsFiles = []string{cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), config.DefaultSharedCredentialsFilename())}
	})
	return profile
}

func awsProfileName() string {
	return cmp.Or(os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE"), config.DefaultSharedConfigProfile)
}

func awsConfigFile() string {
	return cmp.Or(os.Getenv("AWS_CONFIG_FILE"), config.DefaultSharedConfigFilename())
}

// addressingStyle reads the profile's s3.addressing_style, which the SDK does not.
func addressingStyle() minio.BucketLookupType {
	file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true}, awsConfigFile())
	if err != nil {
		return minio.BucketLookupAuto
	}
	section := "profile " + awsProfileName()
	if !file.HasSection(section) {
		section = awsProfileName()
	}
	styles := map[string]minio.BucketLookupType{
		"addressing_style=virtual": minio.BucketLookupDNS, "addressing_style=path": minio.BucketLookupPath,
	}
	for _, setting := range file.Section(section).Key("s3").NestedValues() {
		if style, ok := styles[strings.Join(strings.Fields(setting), "")]; ok {
			return style
		}
	}
	return minio.BucketLookupAuto
}

// awsProvider returns the first source of credentials that is set up here.
func awsProvider(ctx context.Context, region string) (aws.CredentialsProvider, error) {
	// A node may inherit AWS_PROFILE without the files, and keys need neither.
	if env, err := config.NewEnvConfig(); err == nil && env.Credentials.HasKeys() {
		return awscredentials.StaticCredentialsProvider{Value: env.Credentials}, nil
	}
	// The services of a container and an instance are next door, so no proxy may see the request.
	direct := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.Proxy = nil })
	loaded, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(region),
		config.WithLogger(logging.Nop{}),
		config.WithRetryer(func() aws.Retryer { return aws.NopRetryer{} }), // the request that needs them is repeated
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = direct }),
		config.WithEC2RoleCredentialOptions(func(o *ec2rolecreds.Options) {
			o.Client = imds.New(imds.Options{HTTPClient: direct, Retryer: aws.NopRetryer{}})
		}),
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = cmp.Or(o.RoleSessionName, "img2dataset-go")
			o.Duration = cmp.Or(o.Duration, time.Hour) // as the AWS command line asks for
		}),
	)
	return loaded.Credentials, err
}

// runCredentialProcess stands in for the SDK's runner, which hands the process
// our standard input, though that may be the list, and keeps no complaint.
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

// explainAWS puts a failure to find credentials in one line, with the way out.
func explainAWS(err error) string {
	if absent, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok {
		return fmt.Sprintf("the AWS files have no profile %q; check AWS_PROFILE", absent.Profile)
	}
	text := strings.Join(strings.Fields(withoutURL(err).Error()), " ")
	switch {
	case is[config.SharedConfigAssumeRoleError](err):
		return text + "; source_profile must name a profile with credentials, and not lead in a circle"
	case is[config.AssumeRoleTokenProviderNotSetError](err):
		return "a job cannot ask for an MFA code; use the output of: aws configure export-credentials --format env"
	case is[*processcreds.ProviderError](err) && !is[*exec.ExitError](err):
		// The SDK's message quotes the output, which may hold a secret.
		return "credential_process printed no JSON with Version 1, AccessKeyId and SecretAccessKey"
	case strings.Contains(text, "SSO"): // most of these errors have no type
		return text + "; run: aws sso login"
	}
	return text
}
