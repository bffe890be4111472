<configuration>
  <property><name>dfs.nameservices</name><value>prod</value></property>
  <property><name>dfs.ha.namenodes.prod</name><value>nn1</value></property>
  <property><name>dfs.namenode.rpc-address.prod.nn1</name><value>nn1.corp.example:8020</value></property>
  <property><name>dfs.namenode.kerberos.principal</name><value>nn/_HOST@CORP.EXAMPLE</value></property>
</configuration>
