"""Solves Poisson's equation on a cube with PETSc's conjugate gradients and algebraic multigrid, some dozens of times."""

from importlib import import_module
from time import perf_counter

PETSc = import_module("petsc4py.PETSc")
SIDE, SOLVES = 32, 60

grid = PETSc.DMDA().create([SIDE] * 3, stencil_width=1, stencil_type="star")
matrix = grid.createMatrix()
(x0, x1), (y0, y1), (z0, z1) = grid.getRanges()
row, column = PETSc.Mat.Stencil(), PETSc.Mat.Stencil()
for point in ((x, y, z) for z in range(z0, z1) for y in range(y0, y1) for x in range(x0, x1)):
    row.index = point
    matrix.setValueStencil(row, row, 6)
    for axis, step in (
        (axis, step) for axis in range(3) for step in (-1, 1) if 0 <= point[axis] + step < SIDE
    ):
        column.index = (*point[:axis], point[axis] + step, *point[axis + 1 :])
        matrix.setValueStencil(row, column, -1)
matrix.assemble()
found, right_side = matrix.createVecs()
right_side.set(1)

solver = PETSc.KSP().create()
solver.setType("cg")
solver.getPC().setType("gamg")
solver.setOperators(matrix)
solver.setTolerances(rtol=1e-10)
PETSc.COMM_WORLD.barrier()
start = perf_counter()
for _ in range(SOLVES):
    solver.solve(right_side, found)
PETSc.Sys.Print(f"seconds {perf_counter() - start}\nnorm {found.norm():.6e}")
