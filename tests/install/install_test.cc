// What `cmake --install` lays out is enough, with nothing from the checkout.
#include <gmock/gmock.h>

#include "tests/support/check.h"
#include "tests/support/child.h"

namespace keelson::test {
namespace {

using std::filesystem::path;
using testing::HasSubstr;

void run_long(const Command& command) {
  Child child(command);
  ASSERT_EQ(child.wait(std::chrono::minutes(10)), 0) << child.out() << child.err();
}

class Installed : public testing::Test {
 protected:
  Installed() { run_long({{"cmake", "--install", build_dir(), "--prefix", prefix}}); }

  [[nodiscard]] std::string search_path() const {
    return fmt::format("{}:{}", (prefix / "bin").string(), std::getenv("PATH"));
  }

  ScratchDir scratch;
  path prefix = scratch / "prefix";
  path manual = prefix / "share/doc/keelson";
};

TEST_F(Installed, runs_the_commands_in_the_quick_start_and_the_readme) {
  for (const char* page : {"docs/quick-start.md", "README.md"}) {
    run_long({{source_dir() / "tests/docs/follow", manual / page}, {{"PATH", search_path()}}});
  }
  EXPECT_THAT(read_file(prefix / "share/man/man1/keelson.1"), HasSubstr(".SS keelson serve"));
  EXPECT_THAT(read_file(prefix / "share/bash-completion/completions/keelson"),
              HasSubstr("complete "));
}

TEST_F(Installed, builds_the_appliance_which_publishes_resets_and_passes_its_drill) {
  const path source = manual / "examples/appliance";
  const path build = scratch / "build";
  run_long({{"cmake", "-S", source, "-B", build, "-GNinja",
             "-DCMAKE_PREFIX_PATH=" + prefix.string(), "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold"}});
  ASSERT_NO_FATAL_FAILURE(run_long({{"cmake", "--build", build}}));
  run_long({{build / "appliance-drill", "run", source / "names.yaml"}});

  const path root = scratch / "root";
  Child appliance({{build / "appliance", root}});
  ASSERT_TRUE(appliance.prints("ready")) << appliance.err();
  const auto add_host = [&](std::string_view address) {
    return run({{prefix / "bin/keelson", "apply", "-f", "-", "--wait", "--data-dir", root / "data"},
                {},
                fmt::format("{{apiVersion: example.com/v1, kind: Host, metadata: {{name: nas}}, "
                            "spec: {{address: {}}}}}",
                            address)});
  };
  EXPECT_THAT(add_host("nowhere").err, HasSubstr("spec.address"));
  ASSERT_EQ(add_host("10.0.0.9").code, 0);
  EXPECT_EQ(read_file(*std::filesystem::directory_iterator(root / "hosts")), "10.0.0.9 nas\n");

  kill(appliance.pid(), SIGUSR1);
  EXPECT_TRUE(eventually([&] { return is_empty(root / "hosts"); }));
  EXPECT_FALSE(exists(root / "discarded"));
  EXPECT_EQ(appliance.stop(), 0);
}

// Building it all again would double the time that the tests take, so this stops at the plan.
TEST(Fetched, would_build_the_libraries_and_no_test_benchmark_or_binary) {
  const ScratchDir build;
  run_long(
      {{"cmake", "-S", source_dir() / "examples/appliance", "-B", build.path(), "-GNinja",
        "-DKEELSON_GIT=unused", "-DFETCHCONTENT_SOURCE_DIR_KEELSON=" + source_dir().string()}});
  const std::string plan = run_ok({{"ninja", "-C", build.path(), "-t", "inputs", "all"}});
  EXPECT_THAT(plan, HasSubstr("keelson_controllers_plane"));
  for (const char* unwanted : {"/tests/", "/bench/", "/keelson.dir/"}) {
    EXPECT_EQ(plan.find(unwanted), std::string::npos) << unwanted;
  }
}

}  // namespace
}  // namespace keelson::test
