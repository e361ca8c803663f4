package e2e_test

import (
	"flag"
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

var sparkSession = flag.Bool("spark_session", false, "run the test that starts six JVMs")

// As in LAION-5B's recipe, the script's own session holds every core of a standalone cluster.
func TestTheDropInRunsWhereTheSparkSessionDoes(t *testing.T) {
	if !*sparkSession {
		t.Skip("it takes a minute; give -spark_session")
	}
	w := world(t)
	w.List("list.csv", 10, "")
	w.Env = append(w.Env, "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=localhost", "SPARK_LOCAL_DIRS="+w.Dir,
		"SPARK_CONF_DIR="+w.Path("conf"), "PYSPARK_PYTHON="+testenv.Program(t, "python"), "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
	startPython(w, `
import os, pathlib, socket, subprocess, time, pyspark
from pyspark.sql import SparkSession
from img2dataset import download

os.mkdir("conf")
pathlib.Path("conf/cluster.conf").write_text("spark.authenticate true\nspark.authenticate.secret open: \\\\sesame\nspark.master.rest.enabled false")
def start(name, *args):
    subprocess.Popen([pyspark.__path__[0] + "/bin/spark-class", "org.apache.spark.deploy." + name, "--properties-file", "conf/cluster.conf", "--webui-port", "0", *args])
master = "spark://127.0.0.1:17077"
start("master.Master", "--host", "127.0.0.1", "--port", "17077")
while socket.socket().connect_ex(("127.0.0.1", 17077)):
    time.sleep(0.2)
start("worker.Worker", "--cores", "2", "--work-dir", "work", master)

settings = {"ui.enabled": "false", "driver.port": "15678", "executor.cores": "2", "authenticate": "true", "authenticate.secret": "open: \\sesame"}
spark = SparkSession.builder.master(master).config(map={"spark." + name: value for name, value in settings.items()}).getOrCreate()
assert download("list.csv", distributor="pyspark", processes_count=1, thread_count=64, **network).successes == 9
assert spark.sparkContext.parallelize([1, 2]).sum() == 3
saved = pathlib.Path("images/_job/config.json").read_text()
assert master in saved and "sesame" not in saved
`).Expect(0, "spark.task.cpus=2")
}
