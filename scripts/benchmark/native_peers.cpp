// ColPack behind one C interface: load a CSR matrix, run, read the values, free.

#include <ColPack/ColPackHeaders.h>

#include <algorithm>
#include <memory>
#include <vector>

struct Matrix {
    int n_rows, n_columns;
    const int *indptr, *indices;
};

struct Peer {
    virtual ~Peer() = default;
    virtual void run(const char* order) = 0;
    virtual std::vector<int> values() = 0;
};

// ColPack takes each row as its length and then its columns.
template <typename Interface, typename... Sizes>
std::unique_ptr<Interface> colpack_graph(const Matrix& matrix, Sizes... sizes) {
    std::vector<unsigned> entries;
    std::vector<unsigned*> rows;
    entries.reserve(matrix.n_rows + matrix.indptr[matrix.n_rows]);
    for (int row = 0; row < matrix.n_rows; ++row) {
        rows.push_back(entries.data() + entries.size());
        entries.push_back(matrix.indptr[row + 1] - matrix.indptr[row]);
        entries.insert(entries.end(), matrix.indices + matrix.indptr[row], matrix.indices + matrix.indptr[row + 1]);
    }
    return std::make_unique<Interface>(SRC_MEM_ADOLC, rows.data(), sizes...);
}

struct Coloring : Peer {
    using Interface = ColPack::GraphColoringInterface;
    std::unique_ptr<Interface> graph;

    Coloring(const Matrix& matrix) : graph(colpack_graph<Interface>(matrix, matrix.n_rows)) {}
    void run(const char* order) override { graph->Coloring(order, "DISTANCE_ONE"); }
    std::vector<int> values() override {
        std::vector<int> colors;
        graph->GetVertexColors(colors);
        return colors;
    }
};

struct StarColoring : Coloring {
    using Coloring::Coloring;
    void run(const char* order) override { graph->Coloring(order, "RESTRICTED_STAR"); }
};

struct ColumnColoring : Peer {
    using Interface = ColPack::BipartiteGraphPartialColoringInterface;
    std::unique_ptr<Interface> graph;

    ColumnColoring(const Matrix& matrix) : graph(colpack_graph<Interface>(matrix, matrix.n_rows, matrix.n_columns)) {}
    void run(const char* order) override { graph->PartialDistanceTwoColoring(order, "COLUMN_PARTIAL_DISTANCE_TWO"); }
    std::vector<int> values() override {
        std::vector<int> colors;
        graph->GetRightVertexColors(colors);
        return colors;
    }
};

extern "C" {
#define LOADER(name, Type)                                                                       \
    Peer* name(int n_rows, int n_columns, const int* indptr, const int* indices) {                      \
        return new Type(Matrix{n_rows, n_columns, indptr, indices});                             \
    }
LOADER(load_coloring, Coloring)
LOADER(load_star_coloring, StarColoring)
LOADER(load_column_coloring, ColumnColoring)

void run_peer(Peer* peer, const char* order) { peer->run(order); }
void read_values(Peer* peer, int* out) {
    const std::vector<int> values = peer->values();
    std::copy(values.begin(), values.end(), out);
}
void free_peer(Peer* peer) { delete peer; }
}
