/* `sbxctl doctor`. */

#include <fcntl.h>
#include <inttypes.h>

#include "client/call.h"
#include "client/command.h"
#include "client/doctor-backends.h"
#include "client/doctor-check.h"
#include "client/print-json.h"
#include "client/report.h"
#include "proto/file.h"
#include "proto/rpc.h"

static bool is_fatal(json_object *check) {
        return !json_get_bool(check, "ok") && json_get_bool(check, "required");
}

static void print_check(json_object *check) {
        const char *fix = json_get_string(check, "fix");
        bool ok = json_get_bool(check, "ok");

        print_line("%-8s %s: %s",
                   ok                ? "ok"
                   : is_fatal(check) ? "FAILED"
                                     : "warning",
                   json_get_string(check, "name") ?: "?", json_get_string(check, "detail") ?: "");
        if (!ok && fix)
                print_line("%-8s fix: %s", "", fix);
}

/* The kernel may refuse a user's next session long before their quota does. */
static void check_fanotify_groups(json_object *info) {
        uint64_t quota = (uint64_t) json_get_int(json_get(info, "quota"), "sessions", 0);
        _cleanup_free_ char *text = NULL;

        if (!json_object_is_type(json_get(info, "checks"), json_type_array) ||
            file_read(AT_FDCWD, "/proc/sys/fs/fanotify/max_user_groups", KIB, &text, NULL) < 0)
                return;

        uint64_t groups = strtoull(text, NULL, 10);
        _cleanup_free_ char *detail = xasprintf("fs.fanotify.max_user_groups allows you %" PRIu64
                                                " sessions that hide files by name, %s quota.sessions",
                                                groups, groups >= quota ? "enough for" : "fewer than");

        doctor_add_check(info, "fanotify-groups", false, detail,
                         groups >= quota ? NULL : "raise it with sysctl, as sysctl.d/50-sandboxd.conf does");
}

static void print_rules(json_object *info, const char *key) {
        json_object *rules = json_get(info, key);

        if (json_object_is_type(rules, json_type_object) && json_object_object_length(rules) > 0)
                print_line("your %s: %s", key, json_format(rules));
}

static void print_info(json_object *info) {
        json_object *checks = json_get(info, "checks");
        int64_t protocol = json_get_int(info, "protocol", 0);

        print_line("sandboxd %s at %s", json_get_string(info, "version") ?: "?", sbx_socket_path());
        if (protocol != PROTOCOL_VERSION)
                print_line("%-8s protocol: the daemon speaks version %" PRId64 " and sbxctl version %d",
                           "warning", protocol, PROTOCOL_VERSION);
        for (size_t i = 0; i < json_length(checks); i++)
                print_check(json_object_array_get_idx(checks, i));
        print_rules(info, "ceiling");
        print_rules(info, "quota");
}

int command_doctor(const Arguments *arguments, Error *error) {
        _cleanup_message_ SbxMessage answer = {};

        int r = call_daemon("daemon.info", NULL, &answer, error);
        if (r < 0)
                return r;
        check_fanotify_groups(answer.body);
        doctor_try_backends(answer.body);
        if (arguments->options[OPTION_JSON])
                print_json(json_format_pretty(answer.body));
        else
                print_info(answer.body);

        json_object *checks = json_get(answer.body, "checks");
        for (size_t i = 0; i < json_length(checks); i++)
                if (is_fatal(json_object_array_get_idx(checks, i)))
                        return EXIT_FAILURE;
        return 0;
}
