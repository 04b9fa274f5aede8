// What kinds.c has, and what only C++ has.
#include <string>
#include <string_view>

static void more();
#define MORE more
#include "kinds.c"

enum class Level : unsigned char { High = 200 };

template <typename T> APART void generic(const T &value) { FGRAPH_MARK(generic, value); }

APART static void more()
{
    generic(Level::High);
    std::string owned = "owned string";
    FGRAPH_MARK(bare);
    std::string_view view = std::string_view(owned).substr(0, 3);
    FGRAPH_MARK(texts, owned, view);
    generic(2.5);
}
