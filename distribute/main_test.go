package distribute

import (
	"testing"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
