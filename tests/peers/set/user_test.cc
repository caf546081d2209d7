// Needs root.
#include <sched.h>
#include <sys/mount.h>

#include <thread>

#include "controllers/volume/shelf.h"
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

TEST(PruningAsRoot, stops_at_a_directory_that_is_mounted_in_the_volume) {
  const test::ScratchDir scratch;
  const Path shared = scratch / "shared";
  const Path inside = scratch / "data/shared";
  test::write_file(shared / "file", "kept");
  std::filesystem::create_directories(inside);
  // The mount is this thread's alone, and ends with it.
  std::thread([&] {
    ASSERT_EQ(::unshare(CLONE_NEWNS), 0);
    ASSERT_EQ(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
    ASSERT_EQ(::mount(shared.c_str(), inside.c_str(), nullptr, MS_BIND, nullptr), 0);
    EXPECT_FALSE(volume::erase_tree(scratch / "data"));
  }).join();
  EXPECT_TRUE(std::filesystem::exists(shared / "file"));
}

}  // namespace
}  // namespace keelson::set
