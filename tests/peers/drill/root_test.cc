// These need root.
#include "tests/tools/drill/commands/fixture.h"

namespace keelson::test {
namespace {

using DrillAsRoot = DrillCommand;

TEST_F(DrillAsRoot, leaves_no_files_of_a_process_that_ran_as_another_user) {
  EXPECT_THAT(drill(fmt::format(R"yaml(
start:
  objects:
    - {{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{password: x}}}}
    - apiVersion: keelson.dev/v1
      kind: Process
      metadata: {{name: guest}}
      spec:
        user: "65534"
        workingDir: /
        command: [sleep, "600"]
        files: [{{path: password, secretKeyRef: {{name: login, key: password}}}}]
steps:
  - expect: objects.processes.guest.status.phase == "Running"
  - keelson: [exec, guest, --, sh, -c, 'test -f "$KEELSON_FILES/password"']
  - run: [sh, -c, '"$0" exec guest --data-dir "$1" -- printenv KEELSON_FILES > "$2"',
          $(drill.program), $(drill.data.server), "{}"]
)yaml",
                                (scratch / "place").string())),
              Passes());
  const std::string place = read_file(scratch / "place");
  ASSERT_THAT(place, testing::StartsWith("/run/keelson/"));
  EXPECT_FALSE(std::filesystem::exists(place.substr(0, place.find('\n'))));
}

}  // namespace
}  // namespace keelson::test
