"""Solves a Poisson problem whose answer is known, with solvers that use MPI from C and from Fortran."""

from importlib import import_module

numpy, MPI, PETSc = map(import_module, ["numpy", "mpi4py.MPI", "petsc4py.PETSc"])

SOLVERS = {
    "jacobi": {"ksp_type": "cg", "pc_type": "jacobi"},
    "gamg": {"ksp_type": "cg", "pc_type": "gamg"},
    "hypre": {"ksp_type": "gmres", "pc_type": "hypre"},
    "mumps": {"ksp_type": "preonly", "pc_type": "lu", "pc_factor_mat_solver_type": "mumps"},
    "superlu": {"ksp_type": "preonly", "pc_type": "lu", "pc_factor_mat_solver_type": "superlu_dist"},
}
SIDE = 40

matrix = PETSc.Mat().createAIJ([SIDE * SIDE] * 2, nnz=(5, 4))
for row in range(*matrix.getOwnershipRange()):
    y, x = divmod(row, SIDE)
    matrix[row, row] = 4
    for j, i in [(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)]:
        if 0 <= i < SIDE and 0 <= j < SIDE:
            matrix[row, j * SIDE + i] = -1
matrix.assemble()
answer, right_side = matrix.createVecs()
answer.array[:] = numpy.sin(numpy.arange(*answer.getOwnershipRange()))
matrix.mult(answer, right_side)

errors = []
for name, options in SOLVERS.items():
    for option, value in options.items():
        PETSc.Options()[f"{name}_{option}"] = value
    solver = PETSc.KSP().create()
    solver.setOptionsPrefix(f"{name}_")
    solver.setOperators(matrix)
    solver.setTolerances(rtol=1e-12)
    solver.setFromOptions()
    found = answer.duplicate()
    solver.solve(right_side, found)
    errors.append((found - answer).norm(PETSc.NormType.INFINITY))
    assert errors[-1] < 1e-8, f"{name} is out by {errors[-1]}"

if MPI.COMM_WORLD.rank == 0:
    print(f"{MPI.Get_library_version().rstrip(chr(0))}: {len(errors)} solvers are within {max(errors):.0e}")
