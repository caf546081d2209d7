// Needs root.
#include "tests/tools/set/fixture.h"

namespace keelson::set {
namespace {

using SetsAsRoot = ServedSet;

TEST_F(SetsAsRoot, another_user_can_write_to_their_volume_and_it_can_be_pruned) {
  using std::filesystem::perms;
  std::filesystem::permissions(scratch.path(), perms::owner_all | perms::others_exec);
  const ProcessSet::Spec spec{.process = {.command = {"sh", "-c", "id -un > me; exec sleep 1000"},
                                          .working_dir = "$(KEELSON_VOLUME)",
                                          .user = "nobody"},
                              .prune_volumes = true,
                              .drain = Drain{.command = {"sh", "-c", "test -O me && echo 0"}}};
  must(sets().create(SetObject(name, spec)));
  await_ready(1);
  const std::filesystem::path data = volume_path(0);
  EXPECT_TRUE(
      eventually([&] { return test::lines_in(data / "me") == std::vector{spec.process.user}; }));
  EXPECT_EQ(std::filesystem::status(data).permissions(), perms::owner_all);
  scale(0);
  EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(data); }));
}

}  // namespace
}  // namespace keelson::set
