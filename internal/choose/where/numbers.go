package where

import (
	"math"
	"math/big"

	"github.com/img2dataset-go/img2dataset-go/internal/table/column"
)

// An arithmetic is one operator, on each kind of number. Exact numbers stay so.
type arithmetic struct {
	floats func(a, b float64) float64
	// small takes whole numbers whose result cannot overflow, and large any exact ones. They are nil for a quotient.
	small func(a, b int) int
	large func(result, a, b *big.Rat) *big.Rat
	// divides says that the result is null where b is 0.
	divides bool
}

var (
	sum = arithmetic{
		floats: func(a, b float64) float64 { return a + b },
		small:  func(a, b int) int { return a + b },
		large:  (*big.Rat).Add,
	}
	difference = arithmetic{
		floats: func(a, b float64) float64 { return a - b },
		small:  func(a, b int) int { return a - b },
		large:  (*big.Rat).Sub,
	}
	product = arithmetic{
		floats: func(a, b float64) float64 { return a * b },
		small:  func(a, b int) int { return a * b },
		large:  (*big.Rat).Mul,
	}
	quotient = arithmetic{floats: func(a, b float64) float64 { return a / b }}

	// sqlRemainder has the sign of a, and pythonRemainder that of b.
	sqlRemainder = arithmetic{
		floats:  math.Mod,
		small:   func(a, b int) int { return a % b },
		large:   bigRemainder,
		divides: true,
	}
	pythonRemainder = arithmetic{
		floats: func(a, b float64) float64 { return withSignOf(math.Mod(a, b), b) },
		small:  func(a, b int) int { return withSignOf(a%b, b) },
		large: func(result, a, b *big.Rat) *big.Rat {
			if bigRemainder(result, a, b).Sign() == -b.Sign() {
				result.Add(result, b)
			}
			return result
		},
		divides: true,
	}
)

func bigRemainder(result, a, b *big.Rat) *big.Rat {
	result.Quo(a, b)
	result.SetInt(new(big.Int).Quo(result.Num(), result.Denom()))
	return result.Sub(a, result.Mul(result, b))
}

func withSignOf[N int | float64](remainder, divisor N) N {
	if remainder != 0 && (remainder < 0) != (divisor < 0) {
		return remainder + divisor
	}
	return remainder
}

func (o arithmetic) build(c call) (term, error) {
	if err := c.need(float64s); err != nil {
		return term{}, err
	}
	typ, _ := c.common(c.args...) // they are numbers
	if typ == exacts && o.small == nil {
		typ = float64s
	}
	a, b := convert(c.args[0], typ), convert(c.args[1], typ)
	if typ != exacts {
		return binary(a, b, typ, func(a, b any) any { return round(o.floats(a.(float64), b.(float64)), typ) }), nil
	}
	mayWrap := c.dialect == firstEdition
	return binary(a, b, typ, func(a, b any) any { return o.exactly(a, b, mayWrap) }), nil
}

func (o arithmetic) exactly(a, b any, mayWrap bool) any {
	if o.divides && b == 0 {
		return nil
	}
	x, xIsInt := a.(int)
	y, yIsInt := b.(int)
	areSmall := x == int(int32(x)) && y == int(int32(y))
	isSafe := areSmall || o.divides || mayWrap
	if xIsInt && yIsInt && isSafe {
		return o.small(x, y)
	}
	return column.Exact(o.large(new(big.Rat), toBig(a), toBig(b)))
}

// remainder makes %, which is SQL's or Python's. In a condition that does not show
// which, the filter tries both on a row where they may differ.
func remainder(c call) (term, error) {
	switch c.dialect {
	case pandas:
		return pythonRemainder.build(c)
	case sql, firstEdition:
		return sqlRemainder.build(c)
	}
	a, updateA := hold(c.args[0])
	b, updateB := hold(c.args[1])
	asSQL, err := sqlRemainder.build(c.with(a, b))
	if err != nil {
		return term{}, err
	}
	asPython, _ := pythonRemainder.build(c.with(a, b)) // it takes the same
	return binary(a, b, asSQL.typ, func(a, b any) any {
		if c.filter.asPython {
			return asPython.value()
		}
		if toFloat(a) < 0 || toFloat(b) < 0 {
			c.filter.inDoubt = true
		}
		return asSQL.value()
	}).after(updateA, updateB), nil
}

func negative(c call) (term, error) { return product.build(c.with(constant(exacts, -1), c.args[0])) }

func absolute(c call) (term, error) {
	return unary(c.args[0], c.args[0].typ, func(number any) any {
		if float, ok := number.(float64); ok {
			return math.Abs(float)
		}
		if toFloat(number) >= 0 {
			return number
		}
		return difference.exactly(0, number, false)
	}), c.need(float64s)
}

func toFloat(number any) float64 {
	nearest, _ := column.AsFloat(number)
	return nearest
}

// round returns the nearest value of a type of floats. NaN is null.
func round(number float64, typ valueType) any {
	const halfBits, halfLeastExponent = 11, -13
	switch {
	case math.IsNaN(number):
		return nil
	case typ == float32s:
		return float64(float32(number))
	case typ == float16s:
		_, exponent := math.Frexp(number)
		step := math.Ldexp(1, max(exponent, halfLeastExponent)-halfBits)
		return math.RoundToEven(number/step) * step
	}
	return number
}
