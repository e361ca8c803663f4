package storage

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/minio/minio-go/v7/pkg/credentials"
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
