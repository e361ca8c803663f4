// Package prepare holds a job's options and cuts its lists into a plan: Arrow
// shards that workers can take one by one, beside the saved options.
package prepare
