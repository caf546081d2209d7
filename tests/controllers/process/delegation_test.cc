#include "controllers/process/delegation.h"

#include <gtest/gtest.h>
#include <sys/xattr.h>

#include "tests/support/scratch.h"

namespace keelson::process {
namespace {

TEST(Delegation, a_cgroup_is_used_only_if_it_was_handed_over) {
  const test::ScratchDir mount;
  const auto group = test::write_file(mount / "app.service/cgroup.procs", "").parent_path();
  test::write_file(group / "inner/cgroup.procs", "");
  const char* membership = "1:cpu:/\n0::/app.service\n";
  EXPECT_EQ(delegated_cgroup(membership, mount.path()), "");

  // Some file systems hold no attributes, and then nothing on them is delegated.
  const bool marked = ::setxattr(group.c_str(), "user.delegate", "1", 1, 0) == 0;
  EXPECT_EQ(delegated_cgroup(membership, mount.path()), marked ? group : "");
  EXPECT_EQ(delegated_cgroup("0::/app.service/inner\n", mount.path()), "");
  EXPECT_EQ(delegated_cgroup("1:cpu:/app.service\n", mount.path()), "");
}

}  // namespace
}  // namespace keelson::process
