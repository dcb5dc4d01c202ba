%pair = type <{ i8, ptr }>
@near = internal addrspace(3) global [4 x i32] undef, align 4
@held = addrspace(1) externally_initialized global %pair <{ i8 -1, ptr getelementptr inbounds (i8, ptr @text, i64 1) }>, align 1
@text = private constant [3 x i8] c"a\5C\00", align 1
@threadIdx = external addrspace(1) constant { i32, i32, i32 }, align 4

define void @old(ptr %0, ptr byval({ i32, float }) align 4 %1) {
  %3 = load i32, ptr %1, align 4
  %4 = load i32, ptr getelementptr (i8, ptr addrspacecast (ptr addrspace(1) @threadIdx to ptr), i64 4), align 4
  switch i32 %3, label %5 [
    i32 1, label %11
  ]

5:
  %6 = phi i32 [ %4, %2 ], [ %9, %5 ]
  %7 = getelementptr inbounds nuw [4 x i32], ptr addrspacecast (ptr addrspace(3) @near to ptr), i64 0, i32 %6
  %8 = load <2 x i16>, ptr %0, align 1
  store <2 x i16> %8, ptr %7, align 4
  %9 = tail call range(i32 0, 9) i32 @llvm.umin.i32(i32 %6, i32 8)
  %10 = icmp samesign ult i32 %9, 3
  br i1 %10, label %5, label %11

11:
  ret void
}

define ptx_kernel void @new(ptr captures(none) %0, i128 %1) #0 {
  %3 = ashr i128 %1, 70
  %4 = trunc i128 %3 to i33
  %5 = sitofp i33 %4 to float
  %6 = call contract float @llvm.sin.f32(float %5), !dbg !1
  %7 = call { i32, float } asm sideeffect "mov.b32 $0, $2;", "=r,=f,n,1"(i32 4, float %6)
  %8 = extractvalue { i32, float } %7, 1
  %9 = insertelement <2 x float> splat (float 0x7FF8000000000000), float %8, i32 1
  store volatile <2 x float> %9, ptr %0, align 8
  ret void
}

attributes #0 = { "nvvm.maxntid"="96" }
!1 = !DILocation(line: 2, scope: !2, inlinedAt: !4)
!2 = distinct !DISubprogram(name: "sinf", file: !3, line: 2)
!3 = !DIFile(filename: "cuhip/maths.h", directory: ".")
!4 = !DILocation(line: 7, scope: !5)
!5 = distinct !DISubprogram(name: "new", file: !6, line: 5)
!6 = !DIFile(filename: "a.cu", directory: ".")
!7 = !{ptr @old, !"kernel", i32 1}
!8 = !{ptr @old, !"maxntidx", i32 64}
