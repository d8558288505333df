package engine

import "testing"

func TestContrastKeepsTheStartAndTheDifference(t *testing.T) {
	const start, end = "[a b c d e f g h i j k l m n o p q r ", " 1 2 3 4 5 6 7 8 9]"
	then, now := contrast(start+"old"+end, start+"new]")
	if then != "[a b c d e f g h ... k l m n o p q r old 1 2 3 4 5 6 7 ...]" || now != "[a b c d e f g h ... k l m n o p q r new]" {
		t.Errorf("got %s and %s", then, now)
	}
}
