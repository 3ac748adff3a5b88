# One cmocka program for each tests/unit/test-*.c.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test-*.c))

$(UNIT_TESTS): %: %.o $(BUILD)/client/lib/sbx.o $(BUILD)/libdaemon.a $(BUILD)/libproto.a
	$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -o $@ $^ $(DAEMON_LIBS) -lcmocka

.PHONY: unit-tests
unit-tests: $(UNIT_TESTS)
